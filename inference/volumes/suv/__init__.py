"""Computes SUVbw from the header values of a PET series.

The rules are those of Vácha's "Standardizing SUV Computation" (OncoRay) and of QIBA's
vendor-neutral pseudo-code. Nothing here reads DICOM, so stored facts can be corrected later.
"""
