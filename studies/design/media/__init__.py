"""Packs each case's arms for readers' browsers, so that only their pixel values differ."""
