// Draws the buildings, trees, vehicles and pedestrians. Coordinates passed with a Renderer are in metres.
import { formatCssColor, computeNoise, selectBySeed } from "./renderer.js";

const WALL_COLORS = ["#e9a98c", "#f3dfb8", "#9dbfc9", "#d9826d", "#f0ece2", "#e8c273", "#a9b8dc"];
const ROOF_COLORS = ["#b5594a", "#5f6f8c", "#8c6a5d"];
const ACCENT_COLORS = ["#f4f1ea", "#e4604e", "#4d86d0", "#f2c14e", "#39445c", "#8fd0c5"];
const FOLIAGE_COLORS = ["#5aa55a", "#6fb653", "#47976a", "#5aa55a", "#f0a6b8"];
const SKIN_COLORS = ["#f1c9a5", "#c68d62", "#8a5a3c"];
const LAMP_COLOR = "#ffc978";
export const HOUSE_DEPTH = 6;

function getWindowColor(renderer, ...seeds) {
  return computeNoise(...seeds) < 0.6
    ? renderer.getEmissiveColor("#5b7fa3", selectBySeed(["#ffd98a", "#ffc36b", "#ffe9b8"], 1, ...seeds))
    : renderer.getLitColor("#5b7fa3");
}

export function drawHouse(renderer, index, x, length) {
  const floorCount = [3, 2, 4, 3, 2, 3, 2][index % 7];
  const height = floorCount * 2.5 + 1;
  const wallColor = WALL_COLORS[index % WALL_COLORS.length];
  const endX = x + length;
  renderer.drawBox(wallColor, x, -HOUSE_DEPTH, 0, length, HOUSE_DEPTH, height);
  if (index % 3 === 2) {
    renderer.drawTopFace(
      renderer.getLitColor("#8f98a8"),
      x + 0.35,
      0.35 - HOUSE_DEPTH,
      height,
      length - 0.7,
      HOUSE_DEPTH - 0.7,
    );
    renderer.drawBox("#d5d9e0", x + 1.4, -4.4, height, 2, 1.6, 1);
  } else {
    const [roofColor, ridgeY, ridgeZ] = [ROOF_COLORS[index % 2], -HOUSE_DEPTH / 2, height + 2.2];
    renderer.drawPolygon(
      renderer.getLitColor(roofColor, 0.8),
      [x, -HOUSE_DEPTH, height],
      [endX, -HOUSE_DEPTH, height],
      [endX, ridgeY, ridgeZ],
      [x, ridgeY, ridgeZ],
    );
    renderer.drawPolygon(
      renderer.getLitColor(wallColor, 0.74),
      [endX, -HOUSE_DEPTH, height - 0.1],
      [endX, 0, height - 0.1],
      [endX, 0, height],
      [endX, ridgeY, ridgeZ],
      [endX, -HOUSE_DEPTH, height],
    );
    renderer.drawPolygon(
      renderer.getLitColor(roofColor),
      [x, ridgeY, ridgeZ],
      [endX, ridgeY, ridgeZ],
      [endX, 0.25, height - 0.15],
      [x, 0.25, height - 0.15],
    );
    renderer.drawBox(ROOF_COLORS[2], x + 1.2, ridgeY + 0.3, ridgeZ - 0.6, 0.7, 0.7, 1.4);
  }
  for (let floor = 1; floor < floorCount; floor++) {
    const z = floor * 2.5 + 1.2;
    for (let column = 0; column < 3; column++) {
      const left = x + (length * (column + 0.5)) / 3 - 0.55;
      renderer.drawFrontFace(renderer.getLitColor("#fffaf0"), left - 0.12, 0, z - 0.14, 1.34, 1.68);
      renderer.drawFrontFace(getWindowColor(renderer, index, floor, column), left, 0, z, 1.1, 1.42);
    }
    for (const y of [-4.7, -2.4]) {
      renderer.drawSideFace(getWindowColor(renderer, index, floor, y), endX, y, z, 1.1, 1.42);
    }
  }
  drawStorefront(renderer, index, x, length);
}

function drawStorefront(renderer, index, x, length) {
  const stripeWidth = (length - 2.8) / 8;
  renderer.drawFrontFace(renderer.getEmissiveColor("#4d6c8e", "#ffe0a0"), x + 0.7, 0, 0.6, length - 3, 1.9);
  renderer.drawFrontFace(renderer.getLitColor("#5b4a48"), x + length - 1.7, 0, 0.2, 1.1, 2.2);
  renderer.drawGlow(LAMP_COLOR, 0.3, x + length / 2 - 1, 1, 0.2, 3.4, 0.5);
  for (let stripeIndex = 0; stripeIndex < 8; stripeIndex++) {
    const left = x + 0.6 + stripeIndex * stripeWidth;
    const awningColor = renderer.getLitColor(
      stripeIndex % 2 ? "#fffaf0" : ["#d9534f", "#2f8f83", "#3f6fb5"][index % 3],
    );
    renderer.drawPolygon(
      awningColor,
      [left, 0, 3.1],
      [left + stripeWidth, 0, 3.1],
      [left + stripeWidth, 0.9, 2.55],
      [left, 0.9, 2.55],
    );
  }
}

export function drawTree(renderer, seed, x, y, scale) {
  const size = scale * (0.85 + computeNoise(seed, 4) * 0.3);
  const foliageColor = FOLIAGE_COLORS[seed % FOLIAGE_COLORS.length];
  renderer.drawEllipse(renderer.shadowColor, x + 0.7 * size, y - 0.2, 0.2, 1.6 * size, 0.5);
  renderer.drawLine(renderer.getLitColor("#7a5a44"), 0.32 * size, [x, y, 0.3], [x, y, 3 * size]);
  const foliageClusters = [
    [0.65, 3.3, 1.15, 0.8],
    [-0.75, 3.3, 1.1, 0.92],
    [0.1, 4.2, 1.35, 1],
    [-0.35, 4.6, 0.75, 1.12],
  ];
  for (const [offsetX, offsetZ, radius, brightness] of foliageClusters) {
    renderer.drawEllipse(
      renderer.getLitColor(foliageColor, brightness + renderer.nightFactor * 0.35),
      x + offsetX * size,
      y,
      offsetZ * size,
      radius * size,
    );
  }
}

export function drawLamp(renderer, x, y, armDirection) {
  const headPosition = [x, y + 1.1 * armDirection, 5];
  renderer.drawGlow(LAMP_COLOR, 0.5, x, y + 1.6 * armDirection, 0, 5.2, 0.5);
  renderer.drawLine(
    renderer.getLitColor("#3d4658"),
    0.15,
    [x, y, 0.2],
    [x, y, 4.7],
    [x, y + 0.4 * armDirection, 5.1],
    headPosition,
  );
  renderer.drawEllipse(
    renderer.getEmissiveColor("#f6f3e8", "#fff6d8"),
    headPosition[0],
    headPosition[1],
    4.85,
    0.27,
    0.7,
  );
  renderer.drawGlow(LAMP_COLOR, 0.75, ...headPosition, 1.6);
}

export function drawPedestrian(renderer, seed, x, y, z, stride) {
  renderer.drawEllipse(renderer.shadowColor, x + 0.2, y, Math.min(z, 0.2), 0.38, 0.5);
  renderer.drawLine(renderer.getLitColor("#39445c"), 0.17, [x - stride, y, z], [x, y, z + 0.85], [x + stride, y, z]);
  renderer.drawLine(
    renderer.getLitColor(selectBySeed(ACCENT_COLORS, seed), 1 + renderer.nightFactor * 0.6),
    0.42,
    [x, y, z + 0.95],
    [x, y, z + 1.35],
  );
  renderer.drawEllipse(
    renderer.getLitColor(selectBySeed(SKIN_COLORS, seed, 2), 1 + renderer.nightFactor * 0.6),
    x,
    y,
    z + 1.8,
    0.2,
  );
}

function createWheelPoints(x, y, radius) {
  return Array.from({ length: 13 }, (_, step) => {
    const angle = (step * Math.PI) / 6;
    return [x + radius * Math.cos(angle), y, radius + radius * Math.sin(angle)];
  });
}

export function drawCyclist(renderer, seed, x, y, heading) {
  for (const offsetX of [-0.6, 0.6]) {
    renderer.drawLine(renderer.getLitColor("#222a3a"), 0.09, ...createWheelPoints(x + offsetX, y, 0.38));
  }
  renderer.drawLine(
    renderer.getLitColor("#fffaf0"),
    0.09,
    [x - 0.6 * heading, y, 0.38],
    [x, y, 0.5],
    [x + 0.45 * heading, y, 1.1],
    [x + 0.6 * heading, y, 0.38],
  );
  drawPedestrian(renderer, seed, x - 0.1 * heading, y, 0.35, 0.18 * Math.sin(x * 2));
  renderer.drawGlow("#fff3d0", 0.5, x + 1.5 * heading, y, 0, 1.2, 0.5);
}

function drawChassis(renderer, color, x, y, length, width, height, heading) {
  const [minX, maxY] = [x - length / 2, y + width / 2];
  if (heading) renderer.drawGlow("#fff0c8", 0.45, x + heading * (length / 2 + 2.2), y, 0, 2.8, 0.5);
  renderer.drawTopFace(renderer.shadowColor, minX, y - width / 2, 0, length + 0.5, width + 0.25);
  renderer.drawBox(color, minX, y - width / 2, 0.3, length, width, height);
  for (const offsetX of [0.2, 0.8]) {
    renderer.drawPolygon(
      renderer.getLitColor("#222a3a"),
      ...createWheelPoints(minX + length * offsetX, maxY + 0.02, 0.38),
    );
    renderer.drawEllipse(renderer.getLitColor("#c9ced8"), minX + length * offsetX, maxY, 0.38, 0.13);
  }
  const [dayColor, nightColor] = heading < 0 ? ["#c0392b", "#ff5a4a"] : ["#fff6d8", "#fffbe8"];
  for (const offsetY of [0.12, width - 0.52]) {
    renderer.drawSideFace(
      heading ? renderer.getEmissiveColor(dayColor, nightColor) : renderer.getLitColor(dayColor),
      minX + length,
      y - width / 2 + offsetY,
      0.62,
      0.4,
      0.22,
    );
    if (heading) renderer.drawGlow(nightColor, 0.6, minX + length, y - width / 2 + offsetY + 0.2, 0.72, 0.7);
  }
}

// `heading` is the direction along the x axis, 1 or -1, or 0 for a parked car.
export function drawCar(renderer, seed, x, y, heading) {
  const color = ACCENT_COLORS[seed % ACCENT_COLORS.length];
  drawChassis(renderer, color, x, y, 4, 1.75, 0.7, heading);
  renderer.drawBox("#4a6785", x - 1.05 - (heading || 1) * 0.3, y - 0.78, 1, 2.1, 1.56, 0.6, color);
}

export function drawBus(renderer, seed, x, y, heading) {
  const windowColor = renderer.getEmissiveColor("#3f5a78", "#ffe6ac");
  drawChassis(renderer, "#f4c542", x, y, 9.5, 2.4, 2.5, heading);
  renderer.drawBox("#fbf6e8", x - 3.2, y - 0.8, 2.8, 3.4, 1.6, 0.25);
  for (let windowIndex = 0; windowIndex < 6; windowIndex++) {
    renderer.drawFrontFace(windowColor, x - 4.45 + windowIndex * 1.5, y + 1.2, 1.45, 1.3, 1);
  }
  renderer.drawSideFace(windowColor, x + 4.75, y - 1, 1.3, 2, 1.15);
}

export function drawCloud(context, x, y, size, alpha) {
  context.beginPath();
  context.roundRect(x - size * 2, y, size * 4, size, size);
  context.roundRect(x - size * 1.2, y - size * 0.7, size * 1.9, size * 1.6, size);
  context.fillStyle = formatCssColor([255, 255, 255], alpha);
  context.fill();
}
