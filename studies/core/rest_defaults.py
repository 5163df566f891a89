"""The API's authentication and pagination.

The REST framework imports these while it defines its views, so they cannot be in `rest.py`.
"""

from rest_framework import exceptions
from rest_framework.authentication import TokenAuthentication
from rest_framework.pagination import PageNumberPagination

from studies.core.models import ApiToken, User
from studies.core.tokens import hash_token


class BearerTokenAuthentication(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, ApiToken]:
        tokens = ApiToken.objects.select_related("user").filter(user__is_active=True)
        token = tokens.filter(digest=hash_token(key)).first()
        if token is None:
            raise exceptions.AuthenticationFailed("This token is unknown or was revoked.")
        return token.user, token


class DefaultPagination(PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1000
