"""Django settings, with safe defaults. docs/deployment.md lists the environment variables."""

import re
from datetime import timedelta
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import environ
from django.conf import global_settings

from inference.errors import InputError
from readroom.home import get_home_directory, load_secret_key

env = environ.Env()
HOME = get_home_directory()
PACKAGE = Path(__file__).parent
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parents[1]  # wheel or checkout

DEBUG = False
SECRET_KEY = env.str("READROOM_SECRET_KEY", default="") or load_secret_key(HOME)
if len(SECRET_KEY) < 50:
    raise InputError("READROOM_SECRET_KEY needs at least 50 random characters.")
ROOT_URLCONF = "readroom.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = env.str("READROOM_TIME_ZONE", default="UTC")
try:
    ZoneInfo(TIME_ZONE)
except (KeyError, ValueError, OSError):
    raise InputError("READROOM_TIME_ZONE needs a name such as Europe/Berlin.") from None
LANGUAGE_CODE = "en-gb"

APPS = ["core", "datasets", "experiments", "scenes", "fidelity", "design", "reading", "results"]
INSTALLED_APPS = [
    "readroom",
    *(f"studies.{app}" for app in APPS),
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    "django.forms",
    "axes",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "studies.core.middleware.add_security_headers",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "studies.core.middleware.InputErrorMiddleware",
    "axes.middleware.AxesMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": ["django.templatetags.static", "studies.core.templatetags.pages"],
        },
    }
]
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"

# Network

PUBLIC_URL = env.str("READROOM_PUBLIC_URL", default="").rstrip("/")
LOCAL_URL = env.str("READROOM_LOCAL_URL", default="http://127.0.0.1:8000")  # set by `serve`
OPEN_TO_NETWORK = env.bool("READROOM_OPEN_TO_NETWORK", default=bool(PUBLIC_URL))  # set by `serve`
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
if PUBLIC_URL:
    if not re.fullmatch(r"https?://[^/\s]+", PUBLIC_URL):
        raise InputError("READROOM_PUBLIC_URL needs https:// or http:// and a host, with no path.")
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
elif OPEN_TO_NETWORK:
    ALLOWED_HOSTS = ["*"]  # links are built from the site's address, never from the Host header
if PUBLIC_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_REDIRECT_EXEMPT = [r"^health/$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
SECURE_CROSS_ORIGIN_OPENER_POLICY = "same-origin" if PUBLIC_URL.startswith("https:") else None
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000

# Sign-in

AUTH_USER_MODEL = "core.User"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {
        "NAME": "django.contrib.auth.password_validation.MinimumLengthValidator",
        "OPTIONS": {"min_length": 10},
    },
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "core:sign-in"
LOGIN_REDIRECT_URL = "core:home"
AXES_FAILURE_LIMIT = 8
AXES_COOLOFF_TIME = timedelta(minutes=10)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_USERNAME_CALLABLE = "studies.core.accounts.get_attempted_email"
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_TEMPLATE = "registration/locked_out.html"
AXES_DISABLE_ACCESS_LOG = True  # the audit log has the sign-ins
AXES_VERBOSE = False
EMAIL_BACKEND = "studies.core.mail.SiteMailBackend"

# Database and files

extras = {"DATABASE_URL": "psycopg", "CELERY_BROKER_URL": "redis", "READROOM_S3_BUCKET": "storages"}
for variable, package in extras.items():
    if env.str(variable, default="") and not find_spec(package):
        raise InputError(f"{variable} needs the server extra: pip install 'readroom[server]'")

database: dict[str, Any] = (
    env.db("DATABASE_URL")
    if env.str("DATABASE_URL", default="")
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "readroom.sqlite3"}
)
if not database.get("ENGINE", "").endswith(("sqlite3", "postgresql")):
    raise InputError("DATABASE_URL needs the form postgres://user:password@host/name.")
if database["ENGINE"].endswith("sqlite3"):
    database["OPTIONS"] = {
        # FULL syncs the log at each commit, so an acknowledged response survives a power cut.
        # Without recursive_triggers, REPLACE deletes an append-only row without firing its trigger.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; "
        "PRAGMA mmap_size=2000000000; PRAGMA recursive_triggers=ON",
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
    }
else:
    database["OPTIONS"] = {"connect_timeout": 30} | database.get("OPTIONS", {})
DATABASES = {"default": database | {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}}

MEDIA_ROOT = HOME / "files"
files: dict[str, Any] = {"BACKEND": "studies.core.storage.DurableFileSystemStorage"}
if bucket := env.str("READROOM_S3_BUCKET", default=""):
    s3_proxy = env.str("READROOM_S3_PROXY", default="")
    s3 = {
        "bucket_name": bucket,
        "file_overwrite": False,
        "max_memory_size": 64 * 2**20,
        # With None, botocore would send scans through the web proxy in `http_proxy`.
        "proxies": {"http": s3_proxy, "https": s3_proxy} if s3_proxy else {},
    }
    files = {"BACKEND": "studies.core.s3_storage.RangeS3Storage", "OPTIONS": s3}
STORAGES = global_settings.STORAGES | {"default": files}
FILE_UPLOAD_HANDLERS = [
    "django.core.files.uploadhandler.MemoryFileUploadHandler",
    "studies.core.storage.SpaceCheckedUploadHandler",
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static" / "dist"]
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 0
WHITENOISE_IMMUTABLE_FILE_TEST = r"^/static/chunks/"

# Jobs

LEASE_SECONDS = env.float("READROOM_LEASE_SECONDS", default=30)
CELERY_BROKER_URL = env.str("CELERY_BROKER_URL", default="") or "filesystem://localhost"
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = {
    # Leases replace Redis's acknowledgements. One that fails, because Redis is down just then,
    # keeps the worker's only prefetch slot for ever, and the worker never listens again.
    "ack_emulation": False,
    "max_retries": 0,  # no request waits for a broker that is down
    "socket_connect_timeout": 5,
    "socket_timeout": 10,
}
if CELERY_BROKER_URL.startswith("filesystem:"):
    (HOME / "queue").mkdir(exist_ok=True)
    CELERY_BROKER_TRANSPORT = "readroom.filesystem_transport:CrashSafeTransport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "data_folder_in": str(HOME / "queue"),
        "data_folder_out": str(HOME / "queue"),
        "polling_interval": 0.02,
    }
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False  # an idle worker resends what the broker refused
CELERY_TASK_ACKS_LATE = True  # with the next line, a busy worker holds back no job from an idle one
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
# A solo worker runs nothing while it notices a loss, so this only suppresses a warning.
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = True
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_BROKER_CONNECTION_MAX_RETRIES = None

# API

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "studies.core.rest_defaults.BearerTokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "studies.core.rest_defaults.DefaultPagination",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "studies.core.rest.handle_error",
    "DEFAULT_METADATA_CLASS": None,  # the schema describes the endpoints, so OPTIONS need not
    "URL_FORMAT_OVERRIDE": None,
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Readroom API",
    "VERSION": version("readroom"),
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
    "SERVE_INCLUDE_SCHEMA": False,
    "COMPONENT_SPLIT_REQUEST": True,
    "POSTPROCESSING_HOOKS": [],  # choices stay beside their field, so their names cannot collide
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"validatorUrl": None},
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {
            "()": "readroom.logs.RedactingFormatter",
            "format": "%(asctime)s %(name)s %(message)s",
        }
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "axes": {"level": "ERROR"},
    },
}
