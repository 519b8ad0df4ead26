import pytest
from support.mail_site import MailSite
from support.post_office import post_office


@pytest.fixture(scope="package")
def mail_context():
    with post_office() as running:
        yield running


@pytest.fixture
def new_site(mail_context, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv("POSTBOX_MAIL_PASSWORD", raising=False)
    monkeypatch.chdir(tmp_path)

    def made(at=mail_context):
        account = at.account()
        return MailSite(tmp_path / account.address, account)

    return made


@pytest.fixture
def unlinked(new_site):
    return new_site()


@pytest.fixture
def site(unlinked):
    """Ann may write to web."""
    return unlinked.link()
