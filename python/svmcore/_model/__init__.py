"""The trained model: its parts, its predictions and its file."""

from .model import Model, load

__all__ = ["Model", "load"]
