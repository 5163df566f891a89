"""Denoisers for PET and renders: their interface and registry, model cards, engines and tiling."""
