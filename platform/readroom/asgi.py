"""The web process: Django's views, on a pool of threads.

They run through Django's WSGI handler. Its ASGI handler stores a whole upload before a view can
refuse it, holds a whole file in memory to send it, and connects to the database for each request.
"""

import gc

from django.core.wsgi import get_wsgi_application

from readroom.bootstrap import use_settings
from readroom.wsgi_adapter import WsgiToAsgiAdapter

THREAD_COUNT = 16

# A large page makes many objects that all die with the request. At the default threshold they
# outlive the young generations, and the collector's full passes take a third of the page's time.
gc.set_threshold(20_000)

use_settings()
application = WsgiToAsgiAdapter(get_wsgi_application(), THREAD_COUNT)
