"""The head on a pretrained encoder: a calibrated ridge regression on its weighted layers."""
