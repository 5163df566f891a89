"""Computes the factor that converts each slice's values to SUVbw."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from inference.volumes.suv.facts import PetFacts, SuvCorrection, SuvUnavailableError, make_tag_error
from inference.volumes.suv.timing import compute_decay_times_s
from inference.volumes.volume import Units, Volume

Factors = NDArray[np.float64]
Formula = Callable[[float, float], float]

WEIGHT = "Patient's Weight (0010,1030)"
DOSE = "Radionuclide Total Dose (0018,1074)"

# Kilograms for a man and for a woman, from weight in kg and height in cm (PS3.3 C.8.9.1.1.3).
_MASS_FORMULAS: dict[str, tuple[Formula, Formula]] = {
    "LBM": (
        lambda w, h: 1.10 * w - 120 * (w / h) ** 2,
        lambda w, h: 1.07 * w - 148 * (w / h) ** 2,
    ),
    "LBMJAMES128": (
        lambda w, h: 1.10 * w - 128 * (w / h) ** 2,
        lambda w, h: 1.07 * w - 148 * (w / h) ** 2,
    ),
    "LBMJANMA": (
        lambda w, h: 9270 * w / (6680 + 216 * w / (h / 100) ** 2),
        lambda w, h: 9270 * w / (8780 + 244 * w / (h / 100) ** 2),
    ),
    "IBW": (lambda w, h: 48.0 + 1.06 * (h - 152), lambda w, h: 45.5 + 0.91 * (h - 152)),
}
SUV_TYPES = {"BW", "BSA", *_MASS_FORMULAS}


def compute_suv_factors(facts: PetFacts, correction: SuvCorrection | None = None) -> Factors:
    """Return one factor per slice, or raise `SuvUnavailableError` naming the invalid tag."""
    factors = _compute_factors(facts, correction or SuvCorrection())
    return np.broadcast_to(factors, len(facts.depths_mm)).astype(float)


def apply_suv_correction(
    volume: Volume, facts: PetFacts, old_correction: SuvCorrection, new_correction: SuvCorrection
) -> Volume:
    """Return `volume` in SUVbw under `new_correction`.

    `volume` is either in SUVbw under `old_correction` or in its stored units.
    """
    ratios = compute_suv_factors(facts, new_correction)
    if volume.units == Units.SUV:
        old_factors = compute_suv_factors(facts, old_correction)
        ratios = np.divide(ratios, old_factors, out=np.zeros_like(ratios), where=old_factors > 0)
    along_normal = volume.geometry.steps_mm @ facts.normal
    axis = int(np.abs(along_normal).argmax())
    indices = np.arange(volume.voxels_zyx.shape[2 - axis])
    depths = np.dot(volume.geometry.origin_mm, facts.normal) + along_normal[axis] * indices
    if len(indices) == len(ratios):  # not resampled, so jitter must not blend neighbours
        scale = ratios[:: 1 if along_normal[axis] > 0 else -1]
    else:
        scale = np.interp(depths, facts.depths_mm, ratios)
    voxels = volume.voxels_zyx * scale.astype(np.float32).reshape(-1, *[1] * axis)
    return Volume(voxels, volume.geometry, Units.SUV)


def _compute_factors(facts: PetFacts, correction: SuvCorrection) -> Factors:
    if facts.defect:
        raise SuvUnavailableError(facts.defect)
    if facts.attenuation_corrected is False:
        raise SuvUnavailableError(
            "Corrected Image (0028,0051) says that it is not corrected for attenuation"
        )
    units = facts.units or correction.units
    if units == "BQML":
        return _compute_activity_factors(facts, correction)
    if units in ("GML", "CM2ML"):
        return _compute_renormalization_factors(facts, correction, units)
    if units == "CNTS":
        return _compute_count_factors(facts, correction)
    if not units:
        raise make_tag_error("Units (0054,1001)")
    raise SuvUnavailableError(f"Units (0054,1001) is {units}, which is not calibrated to activity")


def _compute_activity_factors(facts: PetFacts, correction: SuvCorrection) -> Factors:
    weight_kg = correction.weight_kg or facts.weight_kg
    if weight_kg is None:
        raise make_tag_error(WEIGHT, facts.weight)
    dose_bq = correction.dose_mbq * 1e6 if correction.dose_mbq else facts.dose_bq
    if dose_bq is None or dose_bq > 2e10:
        raise make_tag_error(DOSE, facts.dose)
    # Small animals get far more Bq/kg than patients, but never more than 100 MBq in total.
    if not 2e4 <= dose_bq / weight_kg <= (1e8 if dose_bq > 1e8 else 5e9):
        raise SuvUnavailableError(
            f"{DOSE} is {dose_bq / 1e6:g} MBq for a {WEIGHT} of {weight_kg:g} kg, "
            "which is implausible"
        )
    return weight_kg * 1000 / (dose_bq * _compute_remaining_fraction(facts, correction))


def _compute_remaining_fraction(facts: PetFacts, correction: SuvCorrection) -> Factors:
    mode = facts.decay_correction
    if mode not in ("START", "ADMIN", "NONE"):
        if not correction.decay_correction:
            raise make_tag_error("Decay Correction (0054,1102)", mode)
        mode = correction.decay_correction
    elif mode != "NONE" and facts.decay_corrected is False:
        if not correction.decay_correction:
            raise SuvUnavailableError(
                f"Decay Correction (0054,1102) is {mode}, but Corrected Image lacks DECY"
            )
        mode = correction.decay_correction
    if mode == "ADMIN":
        return np.ones(1)
    half_life_s = correction.half_life_s or facts.half_life_s
    if half_life_s is None or not 10 <= half_life_s <= 1e8:
        raise make_tag_error("Radionuclide Half Life (0018,1075)", half_life_s)
    uptake_s = None if correction.uptake_min is None else correction.uptake_min * 60
    half_lives = compute_decay_times_s(facts, mode, half_life_s, uptake_s) / half_life_s
    if np.abs(half_lives).max() > 20:
        raise SuvUnavailableError("the scan and the injection are over 20 half-lives apart")
    return 0.5**half_lives


def _compute_count_factors(facts: PetFacts, correction: SuvCorrection) -> Factors:
    to_suv = facts.philips_suv_factors if facts.suv_type in ("", "BW") else []
    if facts.philips_activity_factors:
        try:
            return facts.philips_activity_factors * _compute_activity_factors(facts, correction)
        except SuvUnavailableError:
            if not to_suv:
                raise
    if not to_suv:
        raise SuvUnavailableError(
            "Units (0054,1001) is CNTS, and neither of Philips's scale factors, "
            "(7053,1000) for SUVbw or (7053,1009) for activity, is given"
        )
    return to_suv * _compute_renormalization_factors(facts, correction, "GML")


def _compute_renormalization_factors(
    facts: PetFacts, correction: SuvCorrection, units: str
) -> Factors:
    """Undo the scanner's normalisation with its recorded values, then apply the corrected ones."""
    suv_type = facts.suv_type or ("BSA" if units == "CM2ML" else "BW")
    if suv_type not in SUV_TYPES or (suv_type == "BSA") != (units == "CM2ML"):
        raise SuvUnavailableError(
            f"SUV Type (0054,1006) is {suv_type}, which does not go with Units {units}"
        )
    factor = np.ones(1)
    if correction.dose_mbq:
        if facts.dose_bq is None:
            raise make_tag_error(f"the values are SUVs already, and the {DOSE} behind them")
        factor = factor * facts.dose_bq / (correction.dose_mbq * 1e6)
    if correction.uptake_min is not None or correction.half_life_s:
        factor = (
            factor
            * _compute_remaining_fraction(facts, SuvCorrection())
            / _compute_remaining_fraction(facts, correction)
        )
    weight_kg, used_kg = (
        correction.weight_kg or facts.weight_kg,
        facts.weight_kg or correction.weight_kg,
    )
    if weight_kg is None or used_kg is None:
        if suv_type == "BW":
            return factor
        raise make_tag_error(WEIGHT, facts.weight)
    return factor * weight_kg / _compute_normalizing_mass_kg(facts, correction, suv_type, used_kg)


def _compute_normalizing_mass_kg(
    facts: PetFacts, correction: SuvCorrection, suv_type: str, weight_kg: float
) -> float:
    if suv_type == "BW":
        return weight_kg
    height_m = facts.height_m or correction.height_m
    if height_m is None:
        raise make_tag_error("Patient's Size (0010,1020)", facts.height)
    height_cm = height_m * 100
    if suv_type == "BSA":  # Du Bois, in thousands of cm², as kilograms are thousands of grams
        return 0.07184 * weight_kg**0.425 * height_cm**0.725
    sex = facts.sex if facts.sex in ("M", "F", "O") else correction.sex
    if sex is None:
        raise make_tag_error("Patient's Sex (0010,0040), as M, F or O,")
    male, female = (formula(weight_kg, height_cm) for formula in _MASS_FORMULAS[suv_type])
    mass_kg = {"M": male, "F": female, "O": (male + female) / 2}[sex]
    if mass_kg <= 0:
        raise SuvUnavailableError(
            f"the {suv_type} formula gives no mass for {weight_kg:g} kg and {height_m:g} m"
        )
    return mass_kg


def get_injection_parameters(facts: PetFacts, correction: SuvCorrection) -> dict[str, float | None]:
    """Return `dose_bq`, `half_life_s` and `uptake_s`, each None if it is unknown."""
    half_life_s = correction.half_life_s or max(facts.half_life_s or 0, 0) or None
    uptake_s = None if correction.uptake_min is None else correction.uptake_min * 60
    if half_life_s and uptake_s is None:
        with suppress(SuvUnavailableError):
            uptake_s = float(compute_decay_times_s(facts, "START", half_life_s, None).min())
    dose_bq = correction.dose_mbq * 1e6 if correction.dose_mbq else facts.dose_bq
    return {"dose_bq": dose_bq, "half_life_s": half_life_s, "uptake_s": uptake_s}
