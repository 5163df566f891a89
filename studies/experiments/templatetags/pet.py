from django import template

from studies.datasets.models import Dataset
from studies.experiments.denoisers import is_superseded
from studies.experiments.measurements import get_pet_volumes

register = template.Library()


@register.filter
def has_pet(dataset: Dataset) -> bool:
    return get_pet_volumes(dataset).exists()


register.filter(is_superseded)
