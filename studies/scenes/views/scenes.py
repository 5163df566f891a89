from uuid import UUID

from django.db.models import Q
from django.db.models.functions import Length
from django.http import Http404, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from inference.errors import InputError
from inference.rendering.interaction import MAX_SECONDS
from inference.rendering.scene import MAX_CLIPS, Material
from studies.core.access import SignedInRequest, get_accessible_or_404
from studies.core.audit import log_audit_event
from studies.core.forms import report_input_errors
from studies.core.models import Project, Role
from studies.core.pages import get_page
from studies.scenes.denoisers.choices import get_denoiser_choices
from studies.scenes.forms import RenderForm, get_added_denoiser_choices
from studies.scenes.live.client import send_render_request
from studies.scenes.live.messages import FrameRequest, RenderMessage
from studies.scenes.models import Rendering, StoredScene
from studies.scenes.renderings import add_denoised_arms, start_rendering
from studies.scenes.scenes import delete_scene, get_renderable_volumes, get_scenes_with_volumes

VOLUMES_PER_PAGE, SCENES_PER_PAGE = 12, 24


def list_scenes(request: SignedInRequest, project_id: UUID) -> HttpResponse:
    project = get_accessible_or_404(request.user, Project, project_id)
    volumes = get_renderable_volumes().filter(case__dataset__project=project)
    ordered = volumes.order_by("case__dataset__name", "case__label", "created_at")
    scenes = (
        get_scenes_with_volumes()
        .filter(volume__case__dataset__project=project)
        .annotate(preview_bytes=Length("preview"), recorded=Q(interaction__isnull=False))
        .select_related("preview_job")
        .defer("interaction")
    )
    context = {
        "project": project,
        "page": get_page(request, ordered, VOLUMES_PER_PAGE),
        "scenes": get_page(request, scenes, SCENES_PER_PAGE, "scenes"),
        "renderings": Rendering.objects.filter(dataset__project=project)
        .select_related("dataset", "job")
        .prefetch_related("dataset__arms"),
        "filters": get_added_denoiser_choices(project),
    }
    return render(request, "scenes/list.html", context)


def render_scenes(request: SignedInRequest, project_id: UUID) -> HttpResponse:
    project = get_accessible_or_404(request.user, Project, project_id, Role.COORDINATOR)
    form = RenderForm(project, request.POST or None)
    if form.is_valid():
        with report_input_errors(form):
            name, scenes = form.cleaned_data["name"], list(form.cleaned_data["scenes"])
            start_rendering(project, name, scenes, form.get_options(), request.user)
            return redirect("scenes:list", project.pk)
    return render(request, "scenes/render.html", {"project": project, "form": form})


@require_POST
def denoise_rendering(request: SignedInRequest, rendering_id: UUID) -> HttpResponse:
    rendering = get_accessible_or_404(request.user, Rendering, rendering_id, Role.COORDINATOR)
    add_denoised_arms(rendering, request.POST.get("filter", ""), request.user)
    return redirect("scenes:list", rendering.dataset.project_id)


@require_POST
def remove_scene(request: SignedInRequest, scene_id: UUID) -> HttpResponse:
    stored_scene = get_accessible_or_404(request.user, StoredScene, scene_id, Role.COORDINATOR)
    delete_scene(stored_scene, request.user)
    return redirect("scenes:list", stored_scene.volume.case.dataset.project_id)


@require_GET
def get_preview(request: SignedInRequest, scene_id: UUID) -> HttpResponse:
    stored_scene = get_accessible_or_404(
        request.user, StoredScene.objects.only("preview"), scene_id
    )
    if not stored_scene.preview:
        raise Http404
    return HttpResponse(stored_scene.preview, "image/jpeg", headers={"Cache-Control": "private"})


@require_GET
def show_live_view(request: SignedInRequest, volume_id: UUID) -> HttpResponse:
    volume = get_accessible_or_404(request.user, get_renderable_volumes(), volume_id)
    scene_id, project = request.GET.get("scene"), volume.case.dataset.project
    stored_scene = (
        get_accessible_or_404(request.user, volume.scenes.all(), scene_id) if scene_id else None
    )
    start = {
        "scene": stored_scene.scene if stored_scene else None,
        "maxClips": MAX_CLIPS,
        "maxSeconds": MAX_SECONDS,
    }
    log_audit_event(request.user, "opened live view", volume)
    context = {"project": project, "volume": volume, "stored": stored_scene, "start": start}
    return render(
        request,
        "scenes/live.html",
        context | {"filters": get_denoiser_choices(project), "materials": list(Material)},
    )


@never_cache
def get_live_frame(request: SignedInRequest, volume_id: UUID) -> HttpResponse:
    """Describe the volume on GET, and render on POST. Each request checks membership."""
    get_accessible_or_404(
        request.user, get_renderable_volumes().select_related(None).only("pk"), volume_id
    )
    try:
        frame_request = FrameRequest.parse(request.body) if request.method == "POST" else None
    except InputError as error:
        return JsonResponse({"detail": str(error)}, status=400)
    return send_render_request(
        RenderMessage(user_id=str(request.user.pk), volume_id=volume_id, request=frame_request)
    )
