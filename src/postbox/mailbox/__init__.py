"""`Mailbox`, the public API.

Each method imports what it needs, so that a command loads only the code for its own verb.
"""

from postbox.mailbox.conversation import Conversation
from postbox.mailbox.editing import Editing
from postbox.mailbox.handoff import Handoff
from postbox.mailbox.lanes import Lanes
from postbox.mailbox.locking import Locking
from postbox.mailbox.pausing import Pausing
from postbox.mailbox.plans import Plans


class Mailbox(Handoff, Plans, Editing, Pausing, Lanes, Conversation, Locking):
    """One queue, as one caller sees it. Creating one touches nothing on disk.

    An id may be any unambiguous suffix of one. A duration is text such as `"30m"`, a number of
    seconds or a timedelta. `session` defaults to `$POSTBOX_SESSION`, then the client's session,
    then the folder's name; workers that run side by side must each have their own.
    """
