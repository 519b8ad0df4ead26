"""Tasks with the fields that only agents, schedules and links set."""

from postbox.tasks.sending import ON_BEHALF


def send_with_fields(desk, target, text, fields, **options):
    return desk.send_with_fields(target, text, ON_BEHALF | options, fields)
