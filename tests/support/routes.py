"""The access level of each route. A route that is not listed here fails the access test."""

from enum import Enum, auto


class AccessLevel(Enum):
    NOTHING = auto()
    LINK = auto()
    ACCOUNT = auto()
    """It shows only what belongs to that account or its projects."""
    OWNER = auto()
    ADMIN = auto()
    MEMBER = auto()
    STAFF = auto()
    """Coordinators and statisticians, by any method."""
    STAFF_TO_READ = auto()
    """The same for GET; a coordinator for anything else."""
    COORDINATOR = auto()


_NAMES = {
    AccessLevel.NOTHING: {
        "core": "health setup sign-in sign-out forgot-password set-password",
    },
    AccessLevel.LINK: {"reading": "join enter state screen image ct answers"},
    AccessLevel.ACCOUNT: {
        "": "api-docs api-schema",
        "core": "home account",
        "api": "project-list job-list arm-list case-list stimulus-list reader-list denoiser-list",
    },
    AccessLevel.OWNER: {"core": "revoke-token"},
    AccessLevel.ADMIN: {
        "core": "site test-mail users change-user password-link workers site-audit",
        "datasets": "servers edit-server try-server remove-server",
    },
    AccessLevel.MEMBER: {"core": "project", "design": "invitations"},
    AccessLevel.STAFF: {
        "core": "audit jobs job job-progress",
        "datasets": """list detail case thumbnail download download-dicom download-arm
            download-arm-dicom""",
        "experiments": """count-levels count-levels-plot evaluation evaluation-plot measurements
            report slices slices-plot denoiser download run run-plot run-csv""",
        "scenes": "list preview frame training training-plot comparison comparison-plot scores",
        "fidelity": "check check-plot picture report",
        "design": "study protocol unblind",
        "reading": "case case-exhibit case-payload case-ct case-regions",
        "results": "overview plot download planning truth exclusions amendments",
        "api": "study-unblind results-truth results-exclusions results-amendments",
    },
    AccessLevel.STAFF_TO_READ: {
        "core": "members",
        "experiments": "denoisers",
        "scenes": "live denoisers trainings comparisons",
        "fidelity": "overview",
        "design": "list readers",
        "api": """project-detail job-detail job-cancel job-retry
            dataset-list dataset-detail dataset-import-file dataset-pull dataset-search
            dataset-arm-roles
            dataset-servers import-list import-detail import-confirm import-part import-start
            case-detail case-correction arm-detail arm-send stimulus-detail stimulus-dicom
            stimulus-file arm-files arm-dicom region-list region-detail
            denoiser-gaussian denoiser-upload denoiser-detail denoiser-file denoising-list
            denoising-detail simulation-list count-levels-detail
            evaluation-detail evaluation-livers
            evaluation-measurements evaluation-reference trainingrun-list trainingrun-detail
            trainingrun-cross-validation scene-list scene-detail rendering-list rendering-detail
            rendering-filter render-training-list render-training-detail render-comparison-list
            render-comparison-detail render-comparison-results
            fidelitycheck-list fidelitycheck-detail lesion-insertion-list
            study-list study-detail study-amendments study-close study-email study-end-pilot
            study-lock study-open-link study-pilot study-protocol study-readers study-readiness
            study-reopen study-withdrawals reader-detail reader-erase reader-reissue reader-revoke
            results-detail results-export results-planning""",
    },
    AccessLevel.COORDINATOR: {
        "core": "remove-member cancel-job retry-job",
        "datasets": """create rename delete add held discard-all search pull delete-arm send
            import set-arm-roles
            add-region correct delete-case change-region confirm abandon held-preview release
            discard""",
        "experiments": "train new-run denoise reference propose-livers delete-denoiser complete",
        "scenes": "render filter delete",
        "fidelity": "delete",
        "design": """copy delete preview pilot end-pilot lock close reopen settings amend withdraw
            add-block block remove-block raise-block add-questions question links remind-all
            remind revoke reissue erase""",
        "api": "import-preview",
    },
}
ROUTES = {
    f"{app}:{name}".lstrip(":"): level
    for level, apps in _NAMES.items()
    for app, names in apps.items()
    for name in names.split()
}
