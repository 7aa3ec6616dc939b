import pytest

from tests.support.driving import SMALL


@pytest.mark.parametrize("key", ["/", ":", "E", "L", "R"])
async def test_a_text_wider_than_its_field_scrolls(lab, key):
    async with lab(size=SMALL) as ui:
        await ui.press(key)
        await ui.until(lambda: ui.app.screen.query("Input") and ui.app.focused, "a field")
        field = next(each for each in ui.app.screen.query("Input") if each.focusable)
        field.focus()
        await ui.pause()
        ui.send(*"x" * 90, *"-the-end")
        await ui.until(lambda: "xx-the-end" in ui.lines()[field.region.y], "the end of the text")
        await ui.pause()
        assert "xx-the-end" in ui.lines()[field.region.y] and not field.scrollbar_size_horizontal
