"""The study team's viewer: a case's arms side by side, by name. No reader's link opens it."""

from typing import Any
from uuid import UUID

import numpy as np
from django.http import Http404, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from inference.errors import InputError
from studies.core.access import SignedInRequest, get_accessible_or_404
from studies.core.audit import log_audit_event
from studies.datasets.arrays import make_empty_volume
from studies.datasets.models import Case, Region, Stimulus
from studies.datasets.regions import get_region_mask
from studies.design.media.bundles import get_or_create_bundle
from studies.design.media.models import Bundle, Payload
from studies.design.media.packing import compress_planes, pad_to_equal_length
from studies.reading.feedback import compute_centre_mm
from studies.reading.streaming import stream_payload

MAX_ARMS = 4
DEFAULT_ARM_COUNT = 2
REGION_COLOURS = 6
"""The number of region colours in the viewer's style sheet."""


@require_safe
def show_case(request: SignedInRequest, case_id: UUID) -> HttpResponse:
    """Render the page of the case viewer."""
    case = get_accessible_or_404(request.user, Case, case_id)
    context = {
        "project": case.dataset.project,
        "case": case,
        "arms": ",".join(request.GET.getlist("arm")),
        "at": request.GET.get("at", ""),
    }
    return render(request, "reading/case.html", context)


@require_safe
def get_exhibit(request: SignedInRequest, case_id: UUID) -> JsonResponse:
    """Return the layout, panes and regions of the requested arms, and log the access."""
    case = get_accessible_or_404(request.user, Case, case_id)
    non_video_stimuli = case.stimuli.exclude(kind=Stimulus.Kind.VIDEO)
    available = list(non_video_stimuli.select_related("arm").order_by("arm__created_at"))
    requested_arm_ids = request.GET.get("arms", "").split(",")
    selected = [item for item in available if str(item.arm_id) in requested_arm_ids] or available[
        :DEFAULT_ARM_COUNT
    ]
    selected = [item for item in selected if item.kind == selected[0].kind][:MAX_ARMS]
    arms = [
        {"id": item.arm_id, "name": item.arm.name, "shown": item in selected} for item in available
    ]
    try:
        if not selected:
            raise InputError("This case has no volume or still.")
        bundle = get_or_create_bundle(case, selected)
    except InputError as error:
        return JsonResponse({"arms": arms, "error": str(error)})
    log_audit_event(request.user, "viewed images", case, arms=[item.arm.name for item in selected])
    return JsonResponse({"arms": arms, "max_arms": MAX_ARMS, **_serialize_bundle(bundle, selected)})


@require_safe
def download_payload(request: SignedInRequest, payload_id: UUID) -> HttpResponseBase:
    """Stream one arm's packed image."""
    stored_payload = get_accessible_or_404(request.user, Payload, payload_id)
    return stream_payload(request, str(stored_payload.file), stored_payload.bundle.layout["kind"])


@require_safe
def download_ct(request: SignedInRequest, bundle_id: UUID) -> HttpResponseBase:
    """Stream the packed CT of a bundle."""
    bundle = get_accessible_or_404(request.user, Bundle, bundle_id)
    if not bundle.ct:
        raise Http404
    return stream_payload(request, str(bundle.ct), bundle.layout["kind"])


@require_safe
def download_regions(request: SignedInRequest, bundle_id: UUID) -> HttpResponse:
    """Return a packed volume in which bit n is set inside the regions of colour n."""
    bundle = get_accessible_or_404(request.user, Bundle, bundle_id)
    if bundle.grid is None:
        raise Http404
    grid = make_empty_volume(bundle.grid)
    bits = np.zeros(grid.voxels_zyx.shape, np.uint16)
    for number, region in enumerate(Region.objects.filter(case=bundle.case_id)):
        bits[get_region_mask(region, grid)] |= 1 << number % REGION_COLOURS
    return HttpResponse(
        pad_to_equal_length({"": compress_planes(bits)})[""], "application/octet-stream"
    )


def _serialize_bundle(bundle: Bundle, selected: list[Stimulus]) -> dict[str, Any]:
    payloads = dict(bundle.payloads.values_list("stimulus", "pk"))
    panes = [
        {"label": item.arm.name, "url": reverse("reading:case-payload", args=[payloads[item.pk]])}
        for item in selected
    ]
    ct_url = reverse("reading:case-ct", args=[bundle.pk]) if bundle.ct else None
    return {
        "exhibit": {"layout": bundle.layout, "panes": panes, "ct_url": ct_url},
        "grid": bundle.grid,
        "regions_url": reverse("reading:case-regions", args=[bundle.pk]),
        "regions": [
            {
                "name": item.name,
                "centre_mm": compute_centre_mm(item),
                "colour": number % REGION_COLOURS,
            }
            for number, item in enumerate(Region.objects.filter(case=bundle.case_id))
        ],
    }
