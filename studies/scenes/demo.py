"""Example scenes of simulated phantoms, and a small dataset rendered from them."""

from inference.modalities import CT
from inference.rendering.framing import fit_camera
from inference.rendering.interaction import Interaction
from inference.rendering.phantom import build_ct_phantom
from inference.rendering.presets import build_default_scene
from studies.core.models import Project, User
from studies.datasets.models import Arm
from studies.datasets.services import create_dataset
from studies.datasets.store import STANDARD_ARM, get_or_create_arm, get_or_create_case, store_volume
from studies.scenes.models import Rendering
from studies.scenes.options import RenderingOptions
from studies.scenes.renderings import start_rendering
from studies.scenes.scenes import save_scene

# Name, preset, azimuth and zoom: one phantom each.
VIEWS = [
    ("Ribs and spine", "bone", 150, 1.0),
    ("Arteries", "vessels", -15, 1.15),
    ("Spinal plate", "metal", -25, 1.1),
]
DEMO_OPTIONS = RenderingOptions(width=320, height=320, max_spp=300)


def render_demo(
    project: Project,
    user: User | None,
    options: RenderingOptions = DEMO_OPTIONS,
) -> Rendering:
    """Store the phantoms and scenes now, and start the job that renders them."""
    phantoms = create_dataset(project, user, "Simulated CT phantoms", simulated=True)
    scenes = []
    for seed, (name, preset, azimuth_deg, zoom) in enumerate(VIEWS):
        volume, case = build_ct_phantom(seed), get_or_create_case(phantoms, f"Phantom {seed + 1}")
        case.modality = CT.dicom_code
        case.save(update_fields=["modality"])
        arm = get_or_create_arm(phantoms, STANDARD_ARM, Arm.Origin.SIMULATED)
        stimulus = store_volume(case, arm, volume, {"phantom_seed": seed})
        scene = build_default_scene(volume, preset)
        scene = fit_camera(
            scene.copy_with(camera=scene.camera.copy_with(azimuth_deg=azimuth_deg)), volume
        )
        scene = scene.copy_with(camera=scene.camera.copy_with(zoom=scene.camera.zoom * zoom))
        scenes.append(
            save_scene(stimulus, name, user, interaction=Interaction.from_rotation(scene))
        )
    name = "Simulated CT renderings"
    return start_rendering(project, name, scenes, options, user)
