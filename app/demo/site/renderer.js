// Draws 3D primitives on a 2D canvas. The x axis runs along the street, y across it and z up, in metres.

const YAW_RADIANS = (27 * Math.PI) / 180;
const DEPTH_SCALE = 0.5;
const NIGHT_TINT = [0.33, 0.37, 0.56];

export const parseHexColor = (hex) => [1, 3, 5].map((index) => parseInt(hex.slice(index, index + 2), 16));
export const mixColors = (startColor, endColor, fraction) =>
  startColor.map((value, index) => value + (endColor[index] - value) * fraction);
export const formatCssColor = (color, alpha = 1) => `rgb(${color.map(Math.round).join(" ")} / ${alpha})`;

export function projectPoint(x, y, z = 0) {
  return [
    x * Math.cos(YAW_RADIANS) - y * Math.sin(YAW_RADIANS),
    (x * Math.sin(YAW_RADIANS) + y * Math.cos(YAW_RADIANS)) * DEPTH_SCALE - z * 0.9,
  ];
}

// Returns a pseudo-random number in [0, 1) that depends only on `seeds`, so it is equal in every frame.
export function computeNoise(...seeds) {
  const value = Math.sin(seeds.reduce((sum, seed) => sum * 31.7 + seed * 12.9898, 1)) * 43758.5453;
  return value - Math.floor(value);
}

export const selectBySeed = (choices, ...seeds) => choices[Math.floor(computeNoise(...seeds) * choices.length)];

export class Renderer {
  // `nightFactor` ranges from 0 (day) to 1 (night).
  constructor(context, nightFactor) {
    Object.assign(this, { context, nightFactor });
  }

  // Returns the CSS color of a surface in ambient light. `color` is a hex string or an RGB array.
  getLitColor(color, brightness = 1) {
    const dayColor = (typeof color === "string" ? parseHexColor(color) : color).map((value) => value * brightness);
    const nightColor = dayColor.map((value, index) => value * NIGHT_TINT[index]);
    return formatCssColor(mixColors(dayColor, nightColor, this.nightFactor));
  }

  // Returns the CSS color of a light source, which ambient light does not darken.
  getEmissiveColor(dayColor, nightColor) {
    return formatCssColor(mixColors(parseHexColor(dayColor), parseHexColor(nightColor), this.nightFactor));
  }

  tracePath(points) {
    this.context.beginPath();
    for (const point of points) this.context.lineTo(...projectPoint(...point));
  }

  drawPolygon(fill, ...points) {
    this.tracePath(points);
    this.context.fillStyle = fill;
    this.context.fill();
  }

  drawLine(stroke, width, ...points) {
    this.tracePath(points);
    Object.assign(this.context, { strokeStyle: stroke, lineWidth: width, lineCap: "round", lineJoin: "round" });
    this.context.stroke();
  }

  drawTopFace(fill, x, y, z, length, width) {
    this.drawPolygon(fill, [x, y, z], [x + length, y, z], [x + length, y + width, z], [x, y + width, z]);
  }

  drawFrontFace(fill, x, y, z, length, height) {
    this.drawPolygon(fill, [x, y, z], [x + length, y, z], [x + length, y, z + height], [x, y, z + height]);
  }

  drawSideFace(fill, x, y, z, width, height) {
    this.drawPolygon(fill, [x, y, z], [x, y + width, z], [x, y + width, z + height], [x, y, z + height]);
  }

  drawBox(color, x, y, z, length, width, height, topColor = color) {
    this.drawFrontFace(this.getLitColor(color, 0.92), x, y + width, z, length, height);
    this.drawSideFace(this.getLitColor(color, 0.74), x + length, y, z, width, height);
    this.drawTopFace(this.getLitColor(topColor), x, y, z + height, length, width);
  }

  drawEllipse(fill, x, y, z, radius, verticalScale = 1) {
    this.context.beginPath();
    this.context.ellipse(...projectPoint(x, y, z), radius, radius * verticalScale, 0, 0, 2 * Math.PI);
    this.context.fillStyle = fill;
    this.context.fill();
  }

  get shadowColor() {
    return formatCssColor([25, 35, 70], 0.2 - this.nightFactor * 0.08);
  }

  // A `verticalScale` below 1 projects the glow onto the ground.
  drawGlow(color, intensity, x, y, z, radius, verticalScale = 1) {
    if (this.nightFactor < 0.02) return;
    const { context } = this;
    const gradient = context.createRadialGradient(0, 0, 0, 0, 0, radius);
    gradient.addColorStop(0, formatCssColor(parseHexColor(color), intensity * this.nightFactor));
    gradient.addColorStop(0.45, formatCssColor(parseHexColor(color), intensity * this.nightFactor * 0.4));
    gradient.addColorStop(1, formatCssColor(parseHexColor(color), 0));
    context.save();
    context.translate(...projectPoint(x, y, z));
    context.scale(1, verticalScale);
    Object.assign(context, { fillStyle: gradient, globalCompositeOperation: "lighter" });
    context.fillRect(-radius, -radius, 2 * radius, 2 * radius);
    context.restore();
  }
}
