import httpx
import numpy as np
import pytest
from live_support import until
from playwright.sync_api import expect

from rootzone.sensing.leaves import stored
from rootzone.simulate import canopy


def test_what_needs_attention_comes_first_and_nothing_is_broken(greenhouse, page):
    service, address = greenhouse
    page.goto(address)
    expect(page.locator(".site", has_text="slab-4")).to_contain_text("ec is stale")
    expect(page.locator(".site", has_text="slab-3")).to_contain_text("drought")
    levels = [card.get_attribute("class").split()[-1] for card in page.locator(".site").all()]
    assert levels == sorted(levels, key=["urgent", "warning", "fine"].index)
    names = page.locator(".site").get_by_role("heading").all_inner_texts()
    assert names.index("slab-3") < names.index("slab-4")
    assert not any(service.context.health.values())


@pytest.mark.parametrize("path", ["/", "/site?name=slab-3", "/site?name=slab-1&days=30", "/record", "/rig"])
def test_pages_fit_a_phone_and_ask_nothing_of_the_internet(greenhouse, page, path):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    assert page.goto(greenhouse[1] + path).ok
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert all(url.startswith((greenhouse[1], "data:")) for url in asked)


def test_a_site_shows_its_forecast_figures_ions_captures_and_record(greenhouse, page):
    page.goto(f"{greenhouse[1]}/site?name=slab-3")
    for words in ("Water content (%)", "dry-back (points)", "Ions against", "Mostly from", "The band held", "drain_K"):
        expect(page.locator("main")).to_contain_text(words)
    assert page.locator("path.band").count() >= 2
    assert all(image.evaluate("image => image.naturalWidth") for image in page.locator(".shots img").all())
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#plans th").last).to_have_text("B")


def test_a_lab_result_typed_on_a_phone_is_stored_and_a_slip_is_refused(greenhouse, page):
    service, address = greenhouse
    page.goto(f"{address}/record?site=slab-2")
    form = page.locator("form[data-sheet=lab]")
    form.get_by_label("drain_K").fill("9000")
    form.get_by_role("button").click()
    expect(form.locator("output")).to_contain_text("cannot be 9000")
    form.get_by_label("drain_K").fill("7,25")
    form.get_by_label("drain_PO4").fill("<0.1")
    form.get_by_role("button").click()
    expect(form.locator("output")).to_have_text("Saved for slab-2.")
    assert service.context.store.observations("lab", "slab-2").select("drain_K", "drain_PO4").row(-1) == (
        "7.25",
        "<0.1",
    )
    until(
        lambda: any(s.site == "slab-2" and s.target == "drain_PO4" and s.value < 0.5 for s in service.board.states), 40
    )


def test_a_capture_goes_from_the_button_to_a_class_and_stop_latches(greenhouse, page):
    service, address = greenhouse
    before = next(state.time for state in service.board.states if (state.site, state.run) == ("slab-1", "stress"))
    page.goto(f"{address}/rig")
    page.get_by_role("button", name="Capture it").click()
    until(
        lambda: any(
            (s.site, s.run) == ("slab-1", "stress") and s.time > before and not s.note for s in service.board.states
        ),
        60,
    )
    page.get_by_role("button", name="Stop").click()
    page.get_by_role("button", name="Capture all").click()
    expect(page.locator("output")).to_have_class("failed")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#state")).to_contain_text("Idle")


def test_a_site_name_stays_text(greenhouse, page):
    service, address = greenhouse
    name = '<img src=x onerror="document.title=1">&/#'
    httpx.post(
        f"{address}/api/readings", json=[{"site": name, "variable": "wc", "value": 50}], trust_env=False
    ).raise_for_status()
    service.context.news.set()
    until(lambda: name in service.board.sites, 40)
    page.goto(address)
    page.get_by_role("heading", name=name).click()
    expect(page.locator("h1")).to_have_text(name)
    assert page.locator("img").count() == 0


@pytest.mark.pretrained
def test_marking_a_leaf(greenhouse, page):
    service, address = greenhouse
    header = service.context.home / "canopy/a_20250501_120000.hdr"
    truth = canopy.write_canopy(header, canopy.Camera((384, 480)), np.random.default_rng(1)).labels
    leaf = truth == np.bincount(truth.ravel())[1:].argmax() + 1
    page.set_viewport_size({"width": 1200, "height": 900})
    page.goto(f"{address}/mark")
    expect(page.locator("output")).to_contain_text("0 leaves", timeout=30_000)
    canvas, path = page.locator("canvas"), service.context.home / "masks/a_20250501_120000.png"
    scale = canvas.bounding_box()["width"] / 480
    y, x = np.argwhere(leaf).mean(axis=0) * scale
    canvas.click(position={"x": x, "y": y})
    expect(canvas).to_have_attribute("data-leaves", "1", timeout=120_000)
    marked = stored.read(path, truth.shape).labels > 0
    assert (marked & leaf).sum() / (marked | leaf).sum() > 0.8

    page.keyboard.press("p")
    left, top = canvas.bounding_box()["x"], canvas.bounding_box()["y"]
    box = np.array(canopy.Camera((384, 480)).panel_box)
    page.mouse.move(left + scale * (box[0] + 0.5), top + scale * (box[1] + 0.5))
    page.mouse.down()
    page.mouse.move(left + scale * (box[0] + 20.5), top + scale * (box[1] + 20.5))
    page.mouse.up()
    until(lambda: stored.read(path, truth.shape).panel.by == "person")
    assert stored.read(path, truth.shape).panel.box == pytest.approx((*box[:2], 20, 20), abs=1)
    page.keyboard.press("z")
    page.keyboard.press("z")
    expect(canvas).to_have_attribute("data-leaves", "0")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#image option:checked")).to_contain_text("slab-1")
