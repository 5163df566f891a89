import pytest

from inference.errors import InputError
from training.config import read_toml, validate_config
from training.pet.config import PetTrainingConfig
from training.pet.recipes import RECIPES

CLINICAL = 'name = "Zürich"\n[[clinical]]\nsubject = 1\nscan = '


def read_config(directory, text, encoding="utf-8"):
    (path := directory / "mine.toml").write_text(text, encoding)
    return validate_config(PetTrainingConfig, read_toml(path), directory)


def test_read_toml_accepts_bom_and_crlf(tmp_path):
    config = read_config(tmp_path, 'name = "Zürich"\r\nrecipe = "Paper"\r\n', "utf-8-sig")
    assert (config.name, config.recipe) == ("Zürich", RECIPES["paper"])


@pytest.mark.parametrize(
    ("path", "encoding", "advice"),
    [
        (r'"C:\scans\p01"', "utf-8", "single quotes"),
        (r'"p01\full"', "utf-8", "single quotes"),
        ("“p01”", "utf-8", "straight quotation marks"),
        ('\xa0"."', "utf-8", "no-break space"),
        ('"."\nleisons = "."', "utf-8", "clinical 1, leisons: there is no such setting"),
        ('"."', "utf-16", "Save it as UTF-8"),
        ('"."', "cp1252", "Save it as UTF-8"),
    ],
)
def test_invalid_config_file_error_states_the_remedy(tmp_path, path, encoding, advice):
    with pytest.raises(InputError, match=advice):
        read_config(tmp_path, CLINICAL + path, encoding)
