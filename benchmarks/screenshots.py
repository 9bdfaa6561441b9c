"""Take browser screenshots of pages: python -m benchmarks.screenshots DIRECTORY guarantee 'scores?alpha=0.2'"""

import argparse
import re
from pathlib import Path

from tests.support.browser import LAPTOP, PHONE, launch_chromium, open_page, run_app

DEVICE_PROFILES = {
    "light": LAPTOP,
    "dark": LAPTOP | {"color_scheme": "dark"},
    "phone": PHONE,
    "tall": {"viewport": {"width": 1366, "height": 1700}},
    "phone-tall": PHONE | {"viewport": {"width": 390, "height": 2200}},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("pages", nargs="+", help="addresses after the slash; '' is the playground")
    parser.add_argument("--looks", default="light", help=f"comma-separated, from: {', '.join(DEVICE_PROFILES)}")
    arguments = parser.parse_args()
    with run_app() as app, launch_chromium() as browser:
        for profile in arguments.looks.split(","):
            page = browser.new_page(**DEVICE_PROFILES[profile])
            page.on("pageerror", lambda error: print("Script error:", error))
            for url_path in arguments.pages:
                open_page(page, f"{app.url}/{url_path}").wait_for_timeout(400)
                path = arguments.folder / f"{re.sub(r'[^a-z0-9.]+', '-', url_path)[:60] or 'playground'}-{profile}.png"
                page.screenshot(path=path)
                print(path)
            page.close()


if __name__ == "__main__":
    main()
