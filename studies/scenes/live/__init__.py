"""The live view: the web process authorises each request, and forwards it to the render process.

The render process (`readroom live`) accepts only messages that are signed with the site's secret
key.
"""
