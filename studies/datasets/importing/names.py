"""Derives case names from file and directory names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import PurePosixPath

from inference.volumes.files import get_volume_suffix
from inference.volumes.masks import MASK_WORDS

_ROLE_WORDS = (
    r"pet|pt|suv|suvbw|ct|ctres|images?|imagestr|imagests|imgs?|scans?|volumes?|nifti|dicom|data|"
    r"stills|videos"
)
_OUTLINE_WORDS = rf"{_ROLE_WORDS}|({MASK_WORDS})([ _.-]?\d{{1,2}})?"
_CHANNEL = re.compile(r"(?<=\d)_000\d$")  # nnU-Net's case_001_0000
_PSEUDONYM = re.compile(r"S-[A-Z2-7]{8}(?:-\d+)?(?![A-Z0-9])", re.IGNORECASE)
CT_NAME = re.compile(r"(?<![a-z])ct(res)?(?![a-z])", re.IGNORECASE)
MR_NAME = re.compile(r"(?<![a-z])(mri?|t1w?|t2w?|flair|adc|dwi)(?![a-z0-9])", re.IGNORECASE)


def get_stem(path: PurePosixPath) -> str:
    """Return the file name without its suffix, which may have two parts (`.nii.gz`)."""
    return path.name[: -len(get_volume_suffix(path.name) or path.suffix) or None]


def get_image_case_names(path: PurePosixPath, arm: str) -> list[str]:
    """Return candidate case names, innermost first: `p7/PET_image.nii` gives `p7`."""
    words = f"{_ROLE_WORDS}|{re.escape(arm)}" if arm else _ROLE_WORDS
    parts = [_CHANNEL.sub("", get_stem(path)), *reversed(path.parent.parts)]
    return [name for part in parts if (name := _remove_words(words, part))]


def is_named_by_directory(path: PurePosixPath, arm: str) -> bool:
    """Return whether the file name alone gives no case name, as with `PET.nii`."""
    return not get_image_case_names(PurePosixPath(path.name), arm)


def get_mask_case_names(path: PurePosixPath) -> list[str]:
    """Return candidate case names: `p7_lesion_2.nii` gives `p7_lesion_2`, `p7_2` and `p7`."""
    stem = get_stem(path)
    names = [
        _remove_words(_ROLE_WORDS, stem),
        _remove_words(f"{_ROLE_WORDS}|masks?|seg|labels?", stem),
        _remove_words(f"{_ROLE_WORDS}|{MASK_WORDS}", stem),
        _remove_words(_OUTLINE_WORDS, stem),
        re.split(rf"(?i)[ _.-](?:{MASK_WORDS})(?![a-z])", stem)[0],
    ]
    if not has_case_name(path):  # use the directory names instead
        names += [
            _remove_words(f"{_ROLE_WORDS}|{MASK_WORDS}", p) for p in reversed(path.parent.parts)
        ]
    return [name for name in dict.fromkeys(names) if name]


def make_unique_names(paths: Sequence[PurePosixPath], arm: str) -> list[tuple[str, str]]:
    """Return (case, subject) for each file of `arm`. Parent directories resolve collisions."""
    candidate_lists = [get_image_case_names(path, arm) for path in paths]
    depths = [1] * len(paths)
    while True:
        indices_by_name = defaultdict(list)
        for index, (candidates, depth) in enumerate(zip(candidate_lists, depths, strict=True)):
            indices_by_name["/".join(candidates[:depth]).casefold()].append(index)
        collisions = [group for group in indices_by_name.values() if len(group) > 1]
        deeper = [
            index
            for group in collisions
            if len({tuple(candidate_lists[index]) for index in group}) > 1
            for index in group
            if depths[index] < len(candidate_lists[index])
        ]
        if not deeper:
            break
        for index in deeper:
            depths[index] += 1
    colliding = {index for group in collisions for index in group}
    unique_names = []
    for index, (path, candidates, depth) in enumerate(
        zip(paths, candidate_lists, depths, strict=True)
    ):
        parts = [*reversed(candidates[:depth]), *([path.name] if index in colliding else [])]
        unique_names.append((" ".join(parts), parts[0] if parts else ""))
    return unique_names


def _remove_words(words: str, name: str) -> str:
    return _compile_word_pattern(words).sub("", name).strip(" _.-")


@cache
def _compile_word_pattern(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|[ _.-]+)(?:{words})(?=$|[ _.-])", re.IGNORECASE)


def has_case_name(path: PurePosixPath) -> bool:
    """Return whether a mask's name includes a case name: `p7_mask` does, `lesion_2` does not."""
    return bool(_remove_words(_OUTLINE_WORDS, get_stem(path)))


def get_case_directory(path: PurePosixPath) -> PurePosixPath:
    """Return the nearest parent directory whose name is not a generic one such as `masks`."""
    return next(
        f for f in [*path.parents, path] if not f.name or _remove_words(_OUTLINE_WORDS, f.name)
    )


def get_alternative_names(path: PurePosixPath, case_name: str, arm: str) -> list[str]:
    """Return the full stem (a Patient ID may be `PET_7`) and any pseudonym in `case_name`."""
    if [case_name] != get_image_case_names(path, arm)[:1]:
        return []
    return [get_stem(path), *_PSEUDONYM.findall(case_name)]
