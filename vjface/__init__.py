"""Train, run and measure Viola-Jones cascades in pure NumPy.

>>> found = vjface.detect("photo.jpg")
>>> found.boxes, found.scores
"""

# Lazy, so that detecting does not wait for the trainer to load.
lazy from vjface.batch import FileResult, detect_files
lazy from vjface.boosting.adaboost import adaboost
lazy from vjface.boosting.stumps import best_stump
lazy from vjface.boxes import Detections
lazy from vjface.cascade import Cascade
lazy from vjface.cascade_classifier import CascadeClassifier
lazy from vjface.detector import Detector, detect
lazy from vjface.errors import OptionError, VjfaceError
lazy from vjface.evaluation import evaluate_images, evaluate_windows, roc_curve
lazy from vjface.features.haar import feature_values, haar_features
lazy from vjface.formats.models import load_model, save_model
lazy from vjface.integral import integral_image, rectangle_sum
lazy from vjface.parallel import worker_pool
lazy from vjface.training.options import TrainingOptions
lazy from vjface.training.trainer import train

__all__ = [
    "Cascade",
    "CascadeClassifier",
    "Detections",
    "Detector",
    "FileResult",
    "OptionError",
    "TrainingOptions",
    "VjfaceError",
    "adaboost",
    "best_stump",
    "detect",
    "detect_files",
    "evaluate_images",
    "evaluate_windows",
    "feature_values",
    "haar_features",
    "integral_image",
    "load_model",
    "rectangle_sum",
    "roc_curve",
    "save_model",
    "train",
    "worker_pool",
]
