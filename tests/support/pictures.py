"""Measures of 8-bit pictures."""

import numpy as np


def compute_psnr(picture, reference):
    return 10 * np.log10(255**2 / np.mean((picture.astype(float) - reference) ** 2))
