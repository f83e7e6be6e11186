"""How good is a detector? On whole images with true boxes, or on face and non-face windows."""

from vjface.evaluation.curves import roc_curve
from vjface.evaluation.image_result import ImageResult
from vjface.evaluation.images import evaluate_images
from vjface.evaluation.windows import WindowResult, evaluate_windows

__all__ = ["ImageResult", "WindowResult", "evaluate_images", "evaluate_windows", "roc_curve"]
