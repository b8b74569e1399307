"""Saving a Bayesian fit to one netCDF file, and loading it. ``docs/saving.md`` has the format."""

from bayescal.storage.fits import load, save

__all__ = ["load", "save"]
