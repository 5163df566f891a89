"""A PET and a render denoiser that halve their input, written as a contributor would add one."""

from inference.denoising.base import DenoisedImage, PetDenoiser, RenderDenoiser


class HalvingPetDenoiser(PetDenoiser):
    def __init__(self, factor):
        self.label, self.provenance, self.factor = "Halving", {"factor": factor}, factor

    def denoise(self, volume, report_progress=None):
        output = volume.with_voxels(volume.voxels_zyx * self.factor)
        return DenoisedImage(output, {"slice_count": len(volume.voxels_zyx)})


class HalvingRenderDenoiser(RenderDenoiser):
    def __init__(self):
        self.label, self.provenance = "Halving", {"model": "halving"}

    def denoise(self, frame, report_progress=None):
        return DenoisedImage(frame.to_picture() // 2)
