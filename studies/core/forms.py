from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm, SetPasswordForm
from django.contrib.auth.password_validation import validate_password
from django.core.validators import RegexValidator

from inference.errors import InputError
from studies.core.models import Project, Role, Site, User

PASSWORD_RULE = "At least 10 characters."


@contextmanager
def report_input_errors(form: forms.BaseForm, field: str | None = None) -> Iterator[None]:
    """Catch an `InputError` in the block, and add it to `form` as an error of `field`."""
    try:
        yield
    except InputError as error:
        form.add_error(field, str(error))


def set_choices(form: forms.BaseForm, name: str, options: Iterable[Any]) -> None:
    """Set the choices of field `name`: a queryset for a model field, else (value, label) pairs."""
    field = form.fields[name]
    setattr(field, "queryset" if isinstance(field, forms.ModelChoiceField) else "choices", options)


class AdministratorForm(forms.Form):
    name = forms.CharField(
        label="Your name", max_length=150, widget=forms.TextInput({"autofocus": True})
    )
    email = forms.EmailField(max_length=254)
    password = forms.CharField(
        strip=False,
        validators=[validate_password],
        help_text=PASSWORD_RULE,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )


class SignInForm(AuthenticationForm):
    error_messages = AuthenticationForm.error_messages | {
        "invalid_login": "That email address and password do not match an account."
    }


class NewPasswordForm(SetPasswordForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["new_password1"].help_text = PASSWORD_RULE
        self.fields["new_password2"].help_text = ""

    def validate_password_for_user(self, user: Any, password_field_name: str = "") -> None:
        """Report a weak password on the first password field, not on its confirmation."""
        super().validate_password_for_user(user, "new_password1")


class ChangePasswordForm(NewPasswordForm, PasswordChangeForm):
    pass


class SiteForm(forms.ModelForm):
    mail_port = forms.IntegerField(label="Port", min_value=1, max_value=65535)

    class Meta:
        model = Site
        fields = [
            "public_url",
            "mail_host",
            "mail_port",
            "mail_security",
            "mail_user",
            "mail_password",
            "mail_from",
        ]
        widgets = {"mail_password": forms.PasswordInput({"autocomplete": "off"})}

    def clean_public_url(self) -> str:
        address = self.cleaned_data["public_url"].rstrip("/")
        if address:
            RegexValidator(
                r"(?i)^https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?\Z",
                "Give http:// or https:// and the host, with no path after it.",
            )(address)
        return address

    def clean_mail_password(self) -> str:
        """Return the entered password, or else the stored one if the mail host is unchanged."""
        stored_password = "" if "mail_host" in self.changed_data else self.instance.mail_password
        return self.cleaned_data["mail_password"] or stored_password

    def clean(self) -> dict[str, Any]:
        if self.cleaned_data.get("mail_host") and self.cleaned_data.get("mail_from") == "":
            self.add_error("mail_from", "A mail server needs a sender's address.")
        return self.cleaned_data


class AccountRightsForm(forms.Form):
    is_active = forms.BooleanField(label="Can sign in", required=False)
    is_admin = forms.BooleanField(label="Administrator", required=False)

    def __init__(self, data: Any, account: User) -> None:
        initial = {"is_active": account.is_active, "is_admin": account.is_admin}
        super().__init__(data, initial=initial, auto_id=False)


class ProjectForm(forms.ModelForm):
    class Meta:
        model = Project
        fields = ["name"]
        labels = {"name": "Project name"}


class EmailForm(forms.Form):
    email = forms.EmailField(max_length=254)


class MemberForm(EmailForm):
    roles = forms.MultipleChoiceField(
        choices=Role.choices,
        widget=forms.CheckboxSelectMultiple,
        help_text="Coordinators run everything. Statisticians see data and results. "
        "Readers see only the studies that they are invited to.",
    )


class TokenForm(forms.Form):
    name = forms.CharField(label="What is the token for?", max_length=100)
