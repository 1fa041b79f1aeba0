"""Merging the hook's output into slot ads by the startd's rules, with HTCondor's own library."""

import re

from condor_io_hook.condor.bindings import classad


def evaluate(expression, my, target=None):
    value = classad.ExprTree(expression).eval(my, target or classad.ClassAd())
    return None if value is classad.Value.Undefined else value


class CronAds:
    """The latest ad under each tag. Like the startd, it never forgets one."""

    def __init__(self):
        self.by_tag = {}

    def take(self, output):
        for body, tag in re.findall(r"(.*?)^- (?:(\w+) )?update:\w+\n", output, re.S | re.M):
            self.by_tag[tag] = classad.parseOne(body)

    def merge_into(self, slot):
        for ad in self.by_tag.values():
            if "SlotMergeConstraint" in ad:
                matches = evaluate("MY.SlotMergeConstraint", ad, slot) is True
            else:
                matches = slot["Name"].startswith(ad.get("SlotName", ""))
            for name in ad if matches else ():
                if name not in ("SlotMergeConstraint", "SlotName"):
                    slot[name] = ad.lookup(name)
        return slot


def untagged_ads(output):
    """Return the text of each ad for all slots, and whether it asks for an update."""
    parts = re.split(r"^- (\w+ )?update:(\w+)\n", output, flags=re.M)
    ads = zip(parts[::3], parts[1::3], parts[2::3])
    return [(text.rstrip("\n"), update == "true") for text, tag, update in ads if not tag]
