from django import template

from studies.datasets.arms import describe_arm

register = template.Library()
register.filter(describe_arm)
