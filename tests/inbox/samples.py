"""Content of the size that real agents send. The commands are data, and nothing runs them."""

ARABIC = "مرحبا، تم رد المبلغ إلى بطاقتك (الطلب 1120). شكرا لصبرك!"
HEBREW = "שלום, ההחזר על הזמנה 1120 בוצע. תודה על הסבלנות!"
EMOJI = "Shipped ❤️ by the 👩‍💻 team 🎉, for 80\u00a0€"

LONG_COMMAND = (
    "cd /srv/app && docker build --pull --build-arg REVISION=$(git rev-parse --short HEAD) "
    "--tag registry.example.com/shop/checkout:2.4.0 . && docker push registry.example.com/shop/checkout:2.4.0 && "
    "kubectl --context production --namespace shop set image deployment/checkout "
    "checkout=registry.example.com/shop/checkout:2.4.0 && rm -r dist && git push --force origin main"
)
LONG_QUESTION = (
    "The migration of the orders table failed on the replica, because 1,284 rows have a currency that is no longer in "
    "the currencies table. I can map them to the currency that replaced it, move them to an archive table, or stop and "
    "leave the schema as it is. Mapping changes the totals in last year's reports by about 0.3%. Which should I do, "
    "and how many minutes may the table stay locked?"
)

# On a phone this line wraps just before an option, whose dashes could be taken for the mark of a removal.
RSYNC = (
    "rsync --archive --compress --delete-after --exclude .git --exclude node_modules --exclude '*.log' "
    '--exclude tmp/cache ./build/ "deploy@$host:/srv/app/releases/$release/"'
)
_SCRIPT = """release="$(date +%Y%m%d%H%M%S)"
{rsync}
ssh "deploy@$host" "systemctl {verb} checkout"
curl --fail --max-time {seconds} "https://$host/healthz"
echo "released $release"
"""
EDIT = {
    "file_path": "/srv/app/scripts/deploy.sh",
    "old_string": _SCRIPT.format(rsync=RSYNC, verb="restart", seconds=5),
    "new_string": _SCRIPT.format(rsync=RSYNC, verb="reload", seconds=30),
}
EDITS = {
    "file_path": "/srv/app/src/session.py",
    "edits": [
        {"old_string": "LIFETIME = timedelta(days=30)", "new_string": "LIFETIME = timedelta(hours=12)"},
        {
            "old_string": "def load(token):\n    row = db.get(token)\n    return Session(row)",
            "new_string": "def load(token):\n    row = db.get(digest(token))\n    if row is None or row.expired:\n"
            "        raise SignedOut\n    return Session(row)",
        },
        {"old_string": "log.info(token)", "new_string": "log.info(session.id)", "replace_all": True},
    ],
}

_RATES = "\n".join(f'+    ("zone-{zone:03}", Decimal("{zone % 23}.50")),' for zone in range(120))
PATCH = f"""*** Begin Patch
*** Update File: src/billing/invoice.py
@@ def total(order):
     subtotal = sum(line.price * line.quantity for line in order.lines)
-    shipping = FLAT_SHIPPING
+    shipping = rate_for(order.address.zone)
     return subtotal + shipping
*** Add File: src/billing/rates.py
+RATES = [
{_RATES}
+]
*** Update File: README.md
@@ ## Shipping
-Shipping costs the same everywhere.
+Shipping costs depend on the zone.
 - Orders above 80 euros ship free.
*** Delete File: src/billing/flat_rate.py
*** End Patch
"""

BROKEN_RULES = """
[[rule]]
id = "first"
effect = "ask"
route = "nowhere"
tools = ["a"]

[[rule]]
id = "second"
effect = "ask"
route = "elsewhere"
tools = ["b"]
"""
