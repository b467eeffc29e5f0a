// Renders the street, and animates the transition to each new layout.
import { Renderer, computeNoise, formatCssColor, mixColors, parseHexColor, projectPoint } from "./renderer.js";
import {
  HOUSE_DEPTH,
  drawBus,
  drawCar,
  drawCloud,
  drawCyclist,
  drawHouse,
  drawLamp,
  drawPedestrian,
  drawTree,
} from "./sprites.js";

const STREET_LENGTH = 46;
const HOUSE_COUNT = 7;
const KERB_HEIGHT = 0.2;
const FRAME_INTERVAL_MS = 1000 / 30;
const isRaised = (lane) => lane.kind === "sidewalk" || lane.kind === "planting";
// `count` is per lane, `speed` is in metres per second, and `length` is in metres.
const TRAFFIC_BY_LANE_KIND = {
  drive: { drawSprite: drawCar, count: 2, speed: 4.5, length: 4 },
  bus: { drawSprite: drawBus, count: 1, speed: 3, length: 9.5 },
  bike: { drawSprite: drawCyclist, count: 4, speed: 2.4, length: 2 },
};

export class Scene {
  #lanes = [];
  #nightFactor = 0;
  #treeCount = 0;
  #animationSeconds = 0;
  #lastFrameTime = 0;
  #acceleratedUntil = 0;
  #layout;

  constructor(canvas, laneKinds) {
    Object.assign(this, { canvas, laneKinds });
    const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");
    const renderFrame = (now) => {
      requestAnimationFrame(renderFrame);
      if (!this.#layout || now - this.#lastFrameTime < FRAME_INTERVAL_MS - 2) return;
      const elapsedSeconds = (now - this.#lastFrameTime) / 1000;
      this.#lastFrameTime = now;
      if (!reducedMotion.matches) {
        this.#animationSeconds += Math.min(elapsedSeconds, 0.2) * (now < this.#acceleratedUntil ? 5 : 1);
      }
      this.#interpolateLayout(reducedMotion.matches ? 1 : 1 - Math.exp(-4.5 * elapsedSeconds));
      const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) =>
        Math.round(size * devicePixelRatio),
      );
      if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
      this.#drawScene(canvas);
    };
    requestAnimationFrame(renderFrame);
  }

  setLayout(layout) {
    const previousLanes = this.#lanes;
    const getInitialState = (lane) =>
      previousLanes.find(({ id }) => id === lane.id) ?? {
        renderedWidth: 0,
        color: parseHexColor(this.laneKinds[lane.kind].colour),
      };
    this.#lanes = layout.lanes.map((lane) => ({ ...getInitialState(lane), ...lane }));
    // A removed lane stays in the list until its rendered width has shrunk to 0.
    previousLanes.forEach(
      (lane, index) =>
        layout.lanes.some(({ id }) => id === lane.id) || this.#lanes.splice(index, 0, { ...lane, width: 0 }),
    );
    this.#layout = layout;
    if (!this.#lastFrameTime) this.#interpolateLayout(1);
  }

  accelerateTraffic(seconds) {
    this.#acceleratedUntil = performance.now() + seconds * 1000 + 100;
  }

  // Renders to a new canvas, because a background tab gets no animation frames.
  createSnapshot() {
    const canvas = Object.assign(document.createElement("canvas"), { width: 960, height: 640 });
    this.#interpolateLayout(1);
    this.#drawScene(canvas);
    return canvas;
  }

  #interpolateLayout(fraction) {
    this.#nightFactor += (Number(this.#layout.time === "night") - this.#nightFactor) * fraction;
    this.#treeCount += (this.#layout.trees - this.#treeCount) * fraction;
    this.#lanes = this.#lanes.filter((lane) => lane.width || lane.renderedWidth > 0.02);
    let y = 0;
    for (const lane of this.#lanes) {
      lane.renderedWidth += (lane.width - lane.renderedWidth) * fraction;
      lane.color = mixColors(lane.color, parseHexColor(this.laneKinds[lane.kind].colour), fraction);
      lane.y = y;
      y += lane.renderedWidth;
    }
    this.width = y;
  }

  #drawScene(canvas) {
    const context = canvas.getContext("2d", { alpha: false });
    const renderer = new Renderer(context, this.#nightFactor);
    context.resetTransform();
    this.#drawSky(context, canvas);

    const [left, right] = [projectPoint(0, this.width)[0], projectPoint(STREET_LENGTH, -HOUSE_DEPTH)[0]];
    const [top, bottom] = [projectPoint(0, -HOUSE_DEPTH, 12)[1], projectPoint(STREET_LENGTH, this.width, -2)[1]];
    const scale = Math.min((canvas.width * 0.94) / (right - left), (canvas.height * 0.88) / (bottom - top));
    context.translate(canvas.width / 2, canvas.height * 0.535);
    context.scale(scale, scale);
    context.translate(-(left + right) / 2, -(top + bottom) / 2);

    renderer.drawTopFace(renderer.shadowColor, 1, 1 - HOUSE_DEPTH, -2.2, STREET_LENGTH, HOUSE_DEPTH + this.width);
    renderer.drawBox("#b08d6e", 0, -HOUSE_DEPTH, -1.7, STREET_LENGTH, HOUSE_DEPTH + this.width, 1.3);
    renderer.drawBox("#9a968f", 0, -HOUSE_DEPTH, -0.4, STREET_LENGTH, HOUSE_DEPTH + this.width, 0.4);
    this.#lanes.forEach((lane, index) => this.#drawLaneSurface(renderer, lane, this.#lanes[index - 1]));
    for (let index = 0; index < HOUSE_COUNT; index++) {
      drawHouse(renderer, index, (index * STREET_LENGTH) / HOUSE_COUNT, STREET_LENGTH / HOUSE_COUNT);
    }
    for (const lane of this.#lanes) {
      const sprites = [...this.#generateMovingSprites(renderer, lane), ...this.#generateStaticSprites(renderer, lane)];
      // Back to front, so that nearer sprites occlude the others.
      sprites.sort((a, b) => projectPoint(a.x, a.y)[1] - projectPoint(b.x, b.y)[1]);
      for (const { drawSprite, alpha = 1 } of sprites) {
        context.globalAlpha = Math.max(0, Math.min(alpha, lane.renderedWidth / (lane.width || 9), 1));
        drawSprite();
      }
    }
    context.globalAlpha = 1;
  }

  #drawSky(context, { width, height }) {
    const nightFactor = this.#nightFactor;
    const getSkyColor = (dayColor, nightColor, alpha) =>
      formatCssColor(mixColors(parseHexColor(dayColor), parseHexColor(nightColor), nightFactor), alpha);
    const gradient = context.createLinearGradient(0, 0, 0, height);
    gradient.addColorStop(0, getSkyColor("#b4dcf5", "#0a0f28"));
    gradient.addColorStop(1, getSkyColor("#fdf0dc", "#2c2a5a"));
    context.fillStyle = gradient;
    context.fillRect(0, 0, width, height);
    const unit = Math.min(width, height) / 100;
    for (let starIndex = 0; starIndex < 90; starIndex++) {
      context.fillStyle = formatCssColor([255, 255, 255], nightFactor * computeNoise(starIndex, 3) * 0.9);
      context.fillRect(
        computeNoise(starIndex, 1) * width,
        computeNoise(starIndex, 2) * height * 0.7,
        unit / 4,
        unit / 4,
      );
    }
    for (const [radius, alpha] of [
      [9, 0.1],
      [6.6, 0.18],
      [4.6, 1],
    ]) {
      context.beginPath();
      context.arc(width * 0.86, height * 0.21, radius * unit * (1 - nightFactor * 0.25), 0, 2 * Math.PI);
      context.fillStyle = getSkyColor("#ffe08a", "#eef1ff", alpha);
      context.fill();
    }
    for (const [relativeX, relativeY, size] of [
      [0.14, 0.3, 3],
      [0.72, 0.17, 2.4],
      [0.94, 0.28, 3.2],
    ]) {
      drawCloud(
        context,
        (((relativeX + this.#animationSeconds / 400) % 1.2) - 0.05) * width,
        relativeY * height,
        size * unit,
        0.8 - nightFactor * 0.75,
      );
    }
  }

  #drawLaneSurface(renderer, lane, previousLane) {
    const { y, renderedWidth, kind } = lane;
    const markingColor = renderer.getLitColor("#f6f3e8", 1 + renderer.nightFactor * 0.3);
    const drawMarkings = (spacing, drawMarking) => {
      for (let x = spacing / 2; x < STREET_LENGTH - 1; x += spacing) drawMarking(x);
    };
    renderer.drawBox(
      lane.color,
      0,
      y - 0.03,
      -0.4,
      STREET_LENGTH,
      renderedWidth + 0.03,
      0.4 + (isRaised(lane) ? KERB_HEIGHT : 0),
    );
    if (kind === "sidewalk") {
      drawMarkings(2, (x) =>
        renderer.drawTopFace(renderer.getLitColor(lane.color, 0.93), x, y, KERB_HEIGHT, 0.07, renderedWidth),
      );
    }
    if (kind === "parking") {
      drawMarkings(STREET_LENGTH / 8, (x) =>
        renderer.drawTopFace(markingColor, x, y + 0.2, 0, 0.12, renderedWidth - 0.4),
      );
    }
    if (kind === "planting") {
      drawMarkings(0.7, (x) =>
        renderer.drawEllipse(
          renderer.getLitColor(["#fff6d8", "#f6a5b5", "#5f9c4c"][Math.floor(x * 7) % 3]),
          x,
          y + renderedWidth * (0.15 + 0.7 * computeNoise(x)),
          KERB_HEIGHT,
          0.13,
        ),
      );
    }
    if (TRAFFIC_BY_LANE_KIND[kind]) {
      const [centerY, arrowOffset] = [y + renderedWidth / 2, this.#getHeading(lane) * 0.6];
      drawMarkings(STREET_LENGTH / 3, (x) =>
        renderer.drawLine(
          markingColor,
          0.13,
          [x - arrowOffset, centerY - 0.45],
          [x + arrowOffset, centerY],
          [x - arrowOffset, centerY + 0.45],
        ),
      );
    }
    if (!previousLane || isRaised(previousLane) || isRaised(lane)) return;
    if (kind === "drive" && previousLane.kind === "drive") {
      drawMarkings(3.4, (x) => renderer.drawTopFace(markingColor, x - 0.8, y - 0.07, 0, 1.6, 0.14));
    } else renderer.drawTopFace(markingColor, 0, y - 0.06, 0, STREET_LENGTH, 0.12);
  }

  #getHeading(lane) {
    return lane.y + lane.renderedWidth / 2 < this.width / 2 - 0.1 ? -1 : 1;
  }

  *#generateMovingSprites(renderer, lane) {
    const { drawSprite, count, speed, length } = TRAFFIC_BY_LANE_KIND[lane.kind] ?? {
      count: lane.kind === "sidewalk" ? 7 : 0,
      speed: 0.9,
      length: 1,
    };
    for (let index = 0; index < count; index++) {
      const seed = lane.id * 7 + index;
      const heading = drawSprite ? this.#getHeading(lane) : index % 2 ? 1 : -1;
      const travelRange = STREET_LENGTH - length;
      const distance =
        (((index + computeNoise(seed) * 0.6) / count) * travelRange + this.#animationSeconds * speed) % travelRange;
      const x = length / 2 + (heading > 0 ? distance : travelRange - distance);
      const y = lane.y + lane.renderedWidth * (drawSprite ? 0.5 : 0.5 + heading * 0.14);
      const drawOnSidewalk = () => drawPedestrian(renderer, seed, x, y, KERB_HEIGHT, 0.25 * Math.sin(x * 5));
      yield {
        x,
        y,
        alpha: Math.min(distance, travelRange - distance) / 1.2,
        drawSprite: drawSprite ? () => drawSprite(renderer, seed, x, y, heading) : drawOnSidewalk,
      };
    }
  }

  *#generateStaticSprites(renderer, lane) {
    const centerY = lane.y + lane.renderedWidth / 2;
    const centerDirection = -this.#getHeading(lane);
    const kerbY = centerY + centerDirection * (lane.renderedWidth / 2 - 0.35);
    for (let bayIndex = 1; lane.kind === "parking" && bayIndex < 8; bayIndex++) {
      const x = (bayIndex * STREET_LENGTH) / 8;
      if (computeNoise(lane.id, bayIndex) < 0.8) {
        yield { x, y: centerY, drawSprite: () => drawCar(renderer, lane.id + bayIndex * 5, x, centerY, 0) };
      }
    }
    for (let index = 0; lane.kind === "sidewalk" && index < 4; index++) {
      const x = ((index + 0.5) * STREET_LENGTH) / 4;
      yield { x, y: kerbY, drawSprite: () => drawLamp(renderer, x, kerbY, centerDirection) };
    }
    const plantingLanes = this.#lanes.filter(({ kind }) => kind === "planting");
    const treeLanes = plantingLanes.length ? plantingLanes : this.#lanes.filter(({ kind }) => kind === "sidewalk");
    if (!treeLanes.includes(lane)) return;
    for (let index = treeLanes.indexOf(lane); index < this.#treeCount - 0.02; index += treeLanes.length) {
      // The slot order is fixed, so existing trees do not move when the count increases.
      const slotPosition =
        [2, 5, 0, 7, 3, 4, 1, 6][Math.floor(index / treeLanes.length) % 8] +
        (index / treeLanes.length < 8 ? 0.5 : 0.95);
      const [x, y] = [(slotPosition * STREET_LENGTH) / 8, plantingLanes.length ? centerY : kerbY];
      yield { x, y, drawSprite: () => drawTree(renderer, index, x, y, Math.min(1, this.#treeCount - index)) };
    }
  }
}
