"""Pictures of structures."""

from rfold_fast.drawing.pictures import draw, notebook_svg

__all__ = ["draw", "notebook_svg"]
