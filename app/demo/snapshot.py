"""Renders the simulated tab's snapshot: a top view of the street, as a PNG."""

from io import BytesIO
from itertools import accumulate, cycle

from PIL import Image, ImageChops, ImageDraw

from app.demo.street import LANE_KINDS, StreetLayout

STREET_LENGTH, HOUSE_DEPTH, PIXELS_PER_METRE = 48, 4, 16
ROOF_COLOURS = ("#b5594a", "#5f6f8c", "#e8c273", "#8f98a8")
# Each vehicle's colour, length and width, and the distance between two vehicles.
VEHICLES_BY_LANE_KIND = {
    "drive": ("#f4f1ea", 4, 1.8, 17),
    "parking": ("#4d86d0", 4, 1.7, 6),
    "bus": ("#f4c542", 10, 2.4, 40),
    "bike": ("#22304a", 1.7, 0.5, 9),
}


def render_snapshot(layout: StreetLayout) -> bytes:
    lane_edges = list(accumulate((lane.width for lane in layout.lanes), initial=float(HOUSE_DEPTH)))
    size = (STREET_LENGTH * PIXELS_PER_METRE, round(lane_edges[-1] * PIXELS_PER_METRE))
    image = Image.new("RGB", size, "#ddd5c6")
    canvas = ImageDraw.Draw(image)

    def draw_block(
        colour: str, x: float, y: float, length: float, width: float, radius: float
    ) -> None:
        corners = (x - length / 2, y - width / 2, x + length / 2, y + width / 2)
        canvas.rounded_rectangle(
            [metres * PIXELS_PER_METRE for metres in corners], radius * PIXELS_PER_METRE, colour
        )

    for x, roof_colour in zip(range(3, STREET_LENGTH, 6), cycle(ROOF_COLOURS), strict=False):
        draw_block(roof_colour, x, HOUSE_DEPTH / 2, 5.8, HOUSE_DEPTH, 0)
    lane_centres = [
        (lane, y + lane.width / 2) for lane, y in zip(layout.lanes, lane_edges, strict=False)
    ]
    for lane, y in lane_centres:
        draw_block(
            LANE_KINDS[lane.kind].colour, STREET_LENGTH / 2, y, STREET_LENGTH, lane.width - 0.15, 0
        )
        if lane.kind in VEHICLES_BY_LANE_KIND:
            colour, length, width, gap = VEHICLES_BY_LANE_KIND[lane.kind]
            for x in range(3 + lane.id * 5 % gap, STREET_LENGTH, gap):
                draw_block(colour, x, y, length, width, width / 4)
    tree_rows = [y for lane, y in lane_centres if lane.kind == "planting"]
    tree_rows = tree_rows or [y for lane, y in lane_centres if lane.kind == "sidewalk"]
    for index, y in zip(range(layout.trees), cycle(tree_rows), strict=False):
        draw_block("#3f8f55", (index + 0.5) * STREET_LENGTH / layout.trees, y, 3.2, 3.2, 1.6)
    if layout.time == "night":
        image = ImageChops.multiply(image, Image.new("RGB", size, "#5f6ba8"))
    image.save(file := BytesIO(), "PNG")
    return file.getvalue()
