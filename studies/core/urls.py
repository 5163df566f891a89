from django.contrib.auth.views import LogoutView
from django.urls import path

from studies.core.views import accounts, administration, audit, jobs, projects

app_name = "core"
urlpatterns = [
    path("", projects.show_home, name="home"),
    path("health/", administration.check_health, name="health"),
    path("setup/", accounts.set_up_site, name="setup"),
    path("sign-in/", accounts.handle_sign_in, name="sign-in"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("password/", accounts.request_password_reset, name="forgot-password"),
    path("password/<uidb64>/<token>/", accounts.set_password, name="set-password"),
    path("account/", accounts.show_account, name="account"),
    path("account/tokens/<uuid:token_id>/revoke/", accounts.revoke_token, name="revoke-token"),
    path("site/", administration.edit_site, name="site"),
    path("site/test-mail/", administration.send_test_mail, name="test-mail"),
    path("site/accounts/", administration.list_users, name="users"),
    path("site/accounts/<uuid:user_id>/", administration.edit_user, name="change-user"),
    path(
        "site/accounts/<uuid:user_id>/link/",
        administration.show_password_link,
        name="password-link",
    ),
    path("site/workers/", administration.list_workers, name="workers"),
    path("site/audit/", audit.show_audit_log, name="site-audit"),
    path("projects/<uuid:project_id>/", projects.redirect_to_project, name="project"),
    path("projects/<uuid:project_id>/members/", projects.edit_members, name="members"),
    path(
        "projects/<uuid:project_id>/members/<uuid:user_id>/remove/",
        projects.remove_member,
        name="remove-member",
    ),
    path("projects/<uuid:project_id>/audit/", audit.show_audit_log, name="audit"),
    path("projects/<uuid:project_id>/jobs/", jobs.list_jobs, name="jobs"),
    path("jobs/<uuid:job_id>/", jobs.show_job, name="job"),
    path("jobs/<uuid:job_id>/progress/", jobs.show_job_progress, name="job-progress"),
    path("jobs/<uuid:job_id>/cancel/", jobs.handle_cancel, name="cancel-job"),
    path("jobs/<uuid:job_id>/retry/", jobs.handle_retry, name="retry-job"),
]
