"""A project with one user for each role."""

from dataclasses import dataclass

PASSWORD = "a-long-test-password"


@dataclass
class ProjectUsers:
    project: object
    admin: object
    coordinator: object
    statistician: object
    reader: object
    outsider: object
    """The coordinator of another project."""


def create_project_users():
    from studies.core.models import Membership, Role, User
    from studies.core.projects import create_project

    admin = User.objects.create_superuser("admin@example.org", PASSWORD)
    users = {
        name: User.objects.create_user(f"{name}@example.org", PASSWORD)
        for name in ("coordinator", "statistician", "reader", "outsider")
    }
    project = create_project(users["coordinator"], "Test project")
    for role in (Role.STATISTICIAN, Role.READER):
        Membership.objects.create(project=project, user=users[role], role=role)
    create_project(users["outsider"], "Another project")
    return ProjectUsers(project=project, admin=admin, **users)
