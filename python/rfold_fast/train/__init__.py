"""Fitting the models to known structures."""
