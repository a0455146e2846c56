"""The way from a request to a model."""

from .api import train

__all__ = ["train"]
