"""A plan that a real worker is halfway through: landed, in review, running and blocked."""

from contextlib import contextmanager

from support.repositories import Repo
from support.waiting import eventually

ORDERS = '''"""Orders, and what is paid for them."""

from decimal import Decimal


class Order:
    def __init__(self, items, shipping=Decimal("4.90")):
        self.items = items
        self.shipping = shipping

    @property
    def total(self):
        return sum(item.price for item in self.items) + self.shipping

    def refund(self):
        # The whole order, whatever has come back.
        return self.total
'''
WITH_RETURNS = ORDERS.replace(
    """    def refund(self):
        # The whole order, whatever has come back.
        return self.total
""",
    '''    def refund(self, returned):
        """Shipping is refunded only with the last item."""
        if any(item not in self.items for item in returned):
            raise ValueError("that item is not in this order")
        amount = sum(item.price for item in returned)
        if len(returned) == len(self.items):
            amount += self.shipping
        return amount
''',
)
TEST = """from shop.orders import Order


def test_one_item_of_two_is_refunded_without_shipping(hat, scarf):
    assert Order([hat, scarf]).refund([hat]) == hat.price
"""
# The first line of a task chooses what this agent does.
AGENT = """#!/bin/sh -e
case $(cat) in
*"Print a return label"*)
    echo "Reading shop/orders.py"; echo "Writing shop/labels.py"
    echo "LABEL = 'A6'" > shop/labels.py
    printf "Running the tests"
    until [ -e "$HOME/finish" ]; do sleep 0.1; done ;;
*"Refund single items"*)
    mkdir -p tests; cp "$HOME/orders.py" shop/; cp "$HOME/test_returns.py" tests/
    [ -e docs.txt ] || git mv NOTES.txt docs.txt
    printf '\\211PNG\\000' > label.png
    echo 'Order.refund takes the items that came back. Shipping follows the last one.' ;;
*) echo "CREATE TABLE returns (id serial);" > returns.sql; echo "Migration 0043 adds it." ;;
esac
"""


@contextmanager
def under_way(shop):
    """Gives the ids of the task in review and of the running one."""
    shop.folder("store")
    with Repo(shop, "store") as repo:
        repo.commit({"shop/orders.py": ORDERS, "NOTES.txt": "Returns take 14 days.\n"})
        (shop.home / "orders.py").write_text(WITH_RETURNS)
        (shop.home / "test_returns.py").write_text(TEST)
        repo.agent.write_text(AGENT)

        def send(text, *flags):
            return shop.send("lead", "store", text, "--group", "returns", *flags)

        table = send("Add the returns table")
        refunds = send(
            "Refund single items\n\nNever more than was paid.", "--review", "--after", table
        )
        label = send("Print a return label", "--after", table)
        send("Mail the customer about a return", "--after", f"{refunds},{label}")
        check = "echo 31 passed in 0.4s"
        repo.start("--land", "night", "--check", check, "--concurrency", "2")
        try:
            eventually(lambda: repo.show(refunds)["state"] == "review")
            eventually(lambda: "tests" in shop.ok("lead", "show", label, "--output").out)
            yield refunds, label
        finally:
            (shop.home / "finish").touch()
