"""From a registered face to calibrated outlier scores and their gradient. See docs/method.md."""
