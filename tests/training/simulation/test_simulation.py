import numpy as np
import pytest
from scipy import ndimage

from inference.metrics.liver import propose_liver
from inference.metrics.uptake import compute_lesion_uptake, compute_nstd
from inference.volumes.regions import make_ellipsoid_mask
from training.pet.simulated import SimulationConfig
from training.simulation.patient import simulate_patient
from training.simulation.phantom import make_phantom
from training.simulation.scanner import Acquisition, Scanner, thin_counts


@pytest.fixture(scope="module", params=[1, 2, 3])
def patient(request):
    return simulate_patient(request.param, noise_free=True)


def test_thinning_to_30_percent_raises_the_noise_as_poisson_counts_do(patient):
    liver = make_ellipsoid_mask(patient.standard, patient.liver_centre_mm, (26, 26, 26))
    low, high = (compute_nstd(scan, liver) for scan in (patient.standard, patient.high_count))
    assert low / high == pytest.approx(0.3**-0.5, rel=0.15)
    assert patient.standard.voxels_zyx.sum() == pytest.approx(
        patient.noise_free.voxels_zyx.sum(), rel=0.01
    )


def test_organs_lie_where_a_physician_expects_them(patient):
    scan = patient.noise_free
    suv, slices = scan.voxels_zyx, len(scan.voxels_zyx)
    liver = make_ellipsoid_mask(scan, patient.liver_centre_mm)
    assert patient.liver_centre_mm[0] < 0  # the patient's right
    assert 1.5 < suv[liver].mean() < 3.1
    assert suv[-slices // 8 :].max() > 5  # the brain
    assert suv[slices // 10 : slices // 4].max() > 6  # the bladder
    assert (patient.ct.voxels_zyx[suv > 0.2] < -700).mean() > 0.03  # the lungs
    assert all(compute_lesion_uptake(scan, mask).max > 2.5 for mask in patient.lesion_masks)
    proposed = suv[make_ellipsoid_mask(scan, propose_liver(patient.standard))]
    assert proposed.min() > 0.85 * suv[liver].mean()
    assert proposed.max() < 1.15 * suv[liver].mean()


@pytest.mark.parametrize(
    "options", [{}, {"time_of_flight_ps": 400}, {"modelled_resolution_fwhm_mm": 5.5}]
)
def test_the_reconstruction_recovers_the_phantom_through_its_attenuation(options):
    rng, scanner = np.random.default_rng(5), Scanner(spacing_mm=(6.0, 6.0, 6.0), **options)
    phantom = make_phantom(rng, scanner.spacing_mm, lesions=0, slices=40)
    truth, reconstructed = (
        phantom.uptake.voxels_zyx,
        Acquisition(phantom, scanner).reconstruct_noise_free().voxels_zyx,
    )
    assert reconstructed.sum() == pytest.approx(truth.sum(), rel=0.02)
    smooth = [ndimage.gaussian_filter(image, 2) for image in (truth, reconstructed)]
    assert np.abs(smooth[1] - smooth[0]).sum() < 0.06 * truth.sum()


def test_time_of_flight_converges_faster_and_resolution_modelling_smooths_the_noise():
    phantom = make_phantom(np.random.default_rng(3), (4.0, 4.0, 3.0), lesions=5, slices=16)
    truth = phantom.uptake.voxels_zyx

    def measure_scanner(**options):
        scanner = Scanner(iterations=1, filter_fwhm_mm=0, axial_filter_fwhm_mm=0, **options)
        scan = Acquisition(phantom, scanner)
        clean = scan.reconstruct_noise_free().voxels_zyx
        noise = (
            scan.reconstruct_volume(scan.draw_counts(np.random.default_rng(0))).voxels_zyx - clean
        )
        return np.abs(clean - truth).mean(), np.sum(noise[1:] * noise[:-1]) / np.sum(noise**2)

    bias, axial_correlation = measure_scanner()
    assert measure_scanner(time_of_flight_ps=300)[0] < 0.9 * bias
    assert measure_scanner(modelled_resolution_fwhm_mm=5.5)[1] > axial_correlation + 0.3


def test_thinned_counts_are_a_subset_of_the_counts():
    counts = [np.full((200, 100), 5, np.float32)]
    (thinned,) = thin_counts(counts, 0.2, np.random.default_rng(0))
    assert thinned.max() <= 5
    assert thinned.mean() == pytest.approx(1, rel=0.03)


def test_a_seed_gives_the_same_training_scan():
    first, again = (
        SimulationConfig(varied=True, count_shares=(0.3,)).simulate_pairs(4) for _ in range(2)
    )
    assert np.array_equal(first.inputs["30%"].voxels_zyx, again.inputs["30%"].voxels_zyx)
    assert first.lesion_labels_zyx.max() > 0
