"""The fusion study: systems, folds, estimators and evaluation."""
