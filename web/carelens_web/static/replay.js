// Plays an assessment's skeleton from the camera and from the side, with its phases.

const HEAD_CM = 9;
const MARGIN_CM = 25;

// Draws frames along one floor axis, at a scale that fits the whole recording.
function createView(canvas, replay, axis) {
  const bounds = (along) =>
    replay.frames_cm
      .flat()
      .reduce(([low, high], at) => [Math.min(low, at[along]), Math.max(high, at[along])], [Infinity, -Infinity]);
  const [left, right] = bounds(axis);
  const top = bounds(1)[1];
  return (joints) => {
    const width = (canvas.width = canvas.clientWidth * devicePixelRatio);
    const height = (canvas.height = canvas.clientHeight * devicePixelRatio);
    const scale = Math.min(width / (right - left + 2 * MARGIN_CM), height / (top + 2 * MARGIN_CM));
    const pen = canvas.getContext("2d");
    // A Kinect's x runs to its own left.
    pen.setTransform(-scale, 0, 0, -scale, (width + scale * (left + right)) / 2, (height + scale * top) / 2);
    Object.assign(pen, { fillStyle: "#dfe5e5", strokeStyle: "#0f6b6b", lineWidth: 4, lineCap: "round", lineJoin: "round" });
    pen.fillRect(left - width / scale, -height / scale, 3 * (width / scale), height / scale);
    for (const line of replay.lines) {
      line.forEach((joint, n) => pen[n ? "lineTo" : "moveTo"](joints[joint][axis], joints[joint][1]));
    }
    pen.stroke();
    pen.beginPath();
    pen.arc(joints[0][axis], joints[0][1], HEAD_CM, 0, 2 * Math.PI);
    pen.fillStyle = pen.strokeStyle;
    pen.fill();
  };
}

function start(card, replay) {
  card.hidden = false;
  const [front, side] = card.querySelectorAll("canvas");
  const views = [createView(front, replay, 0), createView(side, replay, 2)];
  const [slider, play, clock] = ["input", "[data-play]", "output"].map((one) => card.querySelector(one));
  const phases = [...card.querySelectorAll("[data-start]")];
  const first = replay.start_s;
  const last = first + (replay.frames_cm.length - 1) / replay.rate_hz;
  let request = null;

  function show(seconds) {
    slider.value = seconds = Math.max(first, Math.min(seconds, last));
    views.forEach((draw) => draw(replay.frames_cm[Math.round((seconds - first) * replay.rate_hz)]));
    const current = phases.find(({ dataset }) => dataset.start <= seconds && seconds < dataset.end);
    phases.forEach((phase) => (phase.ariaCurrent = phase === current ? "step" : null));
    clock.textContent = `${current?.textContent ?? ""} ${seconds.toFixed(1)} s`;
  }

  function pause() {
    cancelAnimationFrame(request);
    request = null;
    play.textContent = "Play";
  }

  function resume() {
    const from = slider.valueAsNumber < last - 0.05 ? slider.valueAsNumber : first;
    const began = performance.now();
    const step = () => {
      const seconds = from + (performance.now() - began) / 1000;
      show(seconds);
      if (seconds < last) request = requestAnimationFrame(step);
      else pause();
    };
    play.textContent = "Pause";
    step();
  }

  function seek(seconds) {
    pause();
    show(seconds);
  }

  Object.assign(slider, { min: first, max: last });
  for (const phase of phases) {
    const { start, end } = phase.dataset;
    phase.style.left = `${(100 * (start - first)) / (last - first)}%`;
    phase.style.width = `${(100 * (end - start)) / (last - first)}%`;
    phase.addEventListener("click", () => seek(Number(start)));
  }
  slider.addEventListener("input", () => seek(slider.valueAsNumber));
  play.addEventListener("click", () => (request ? pause() : resume()));
  addEventListener("resize", () => show(slider.valueAsNumber));
  show(Number(phases[0]?.dataset.start ?? first));
}

const card = document.querySelector("[data-replay]");
// There is none if nobody was tracked at all.
const response = card && (await fetch(card.dataset.replay));
if (response?.ok) start(card, await response.json());
