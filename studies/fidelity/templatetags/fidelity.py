from django import template

from studies.datasets.models import Case, Dataset
from studies.fidelity.models import find_copies

register = template.Library()


@register.simple_tag
def describe_copies(target: Case | Dataset) -> str:
    """Return a sentence that names the datasets from which deleting `target` removes cases."""
    cases = target.cases.all() if isinstance(target, Dataset) else Case.objects.filter(pk=target.pk)
    datasets = Dataset.objects.filter(cases__in=find_copies(cases)).distinct()
    names = ", ".join(f"“{dataset.name}”" for dataset in datasets)
    return f" The copies of its images in {names} are deleted too." if names else ""
