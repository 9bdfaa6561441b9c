"""The lesson that trains an evidential network, in Chromium."""

import re

from playwright.sync_api import expect

from tests.support.browser import PHONE, open_page, wait_until_idle


def test_url_reproduces_network_trained_on_user_points(app, new_page):
    sender = open_page(new_page(**PHONE), f"{app.url}/train-evidential?click=2&calibrated=1")
    sender.locator(".plot").first.tap(position={"x": 70, "y": 40})
    expect(sender).to_have_url(re.compile(r"points=-[\d.]+_[\d.]+_2(&|$)"))
    sender.get_by_test_id("epoch-play").tap()
    expect(sender.locator("figcaption").first).to_contain_text(re.compile(r"epoch ([2-9]\d|1\d\d)"))
    sender.get_by_test_id("epoch-play").tap()
    wait_until_idle(sender)
    epoch = sender.get_by_test_id("epoch-entry").input_value()
    expect(sender).to_have_url(re.compile(rf"epoch={epoch}(&|$)"))
    expect(sender.locator("figcaption").first).to_contain_text(f"epoch {epoch}")

    receiver = open_page(new_page(), sender.url)
    expect(receiver.locator(".formula")).to_have_text(sender.locator(".formula").text_content())


def test_url_with_uncached_network_trains_to_requested_epoch(app, page):
    open_page(page, f"{app.url}/train-evidential?epoch=60&seed=12345")
    expect(page.locator("figcaption").first).to_contain_text("epoch 60")
