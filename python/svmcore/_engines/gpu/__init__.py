"""Kernel rows and their sums on a GPU, behind the seam."""
