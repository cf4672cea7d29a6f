// Records an up and go with the browser's motion sensors.
//
// Safari asks for permission, and only within a tap. It also reverses the sign of acceleration,
// which the server's method ignores. Browsers give rotation in degrees a second, with alpha, beta
// and gamma about x, y and z. They stop the events when the screen locks.

const COUNTDOWN_S = 10;
const LEAD_IN_S = 1.5;
const SENSOR_TIMEOUT_S = 2;
const MAX_DURATION_S = 150;
const MIN_INTERVAL_S = 0.009;
const STILL_RAD_S = 0.25;
const SEATED_S = 3;
const MIN_MOVING_S = 3;
const GRAVITY_SMOOTHING_S = 0.4;

const round = (value) => Math.round(value * 1000) / 1000;
const dot = (a, b) => a.reduce((sum, value, axis) => sum + value * b[axis], 0);
const computeAngle = (a, b) => Math.acos(Math.min(1, dot(a, b) / Math.hypot(...a) / Math.hypot(...b)));

// Tells when the person has moved, and then sat still with the thigh near its first tilt.
class EndDetector {
  #gravity;
  #seatedGravity;
  #maxTilt = 0;
  #movingS = 0;
  #stillS = 0;

  isSeated(stepS, acc, gyro) {
    const weight = Math.min(1, stepS / GRAVITY_SMOOTHING_S);
    this.#gravity = this.#gravity?.map((value, axis) => value + weight * (acc[axis] - value)) ?? acc;
    this.#seatedGravity ??= acc;
    const tilt = computeAngle(this.#gravity, this.#seatedGravity);
    const isStill = Math.hypot(...gyro) < STILL_RAD_S;
    this.#maxTilt = Math.max(this.#maxTilt, tilt);
    this.#movingS += isStill ? 0 : stepS;
    this.#stillS = isStill && tilt < this.#maxTilt / 2 ? this.#stillS + stepS : 0;
    return this.#movingS > MIN_MOVING_S && this.#stillS > SEATED_S;
  }
}

function announce(audio, words) {
  const tone = new OscillatorNode(audio, { frequency: 880 });
  tone.connect(audio.destination);
  tone.start();
  tone.stop(audio.currentTime + 0.3);
  window.speechSynthesis?.speak(new SpeechSynthesisUtterance(words));
}

// Call it from a tap. Resolves to rows of time, acceleration and rotation, or throws the reason.
export async function recordPocketMotion(showPrompt, stopSignal) {
  if (!window.DeviceMotionEvent) throw new Error("This browser gives no motion data, or the page is not on HTTPS.");
  const audio = new AudioContext();
  const permission = DeviceMotionEvent.requestPermission?.();
  // Safari speaks later only if it has spoken within a tap.
  announce(audio, "Put the phone in the pocket.");
  const listeners = new AbortController();
  let wakeLock;
  try {
    if (permission && (await permission) === "denied") throw new Error("Motion access was refused. Close the browser and allow it next time.");
    wakeLock = await navigator.wakeLock?.request("screen").catch(() => null);
    return await new Promise((resolve, reject) => {
      const rows = [];
      const detector = new EndDetector();
      const options = { signal: listeners.signal };
      let firstS;
      let hasStarted = false;
      const fail = (message) => reject(new Error(message));
      const timer = setTimeout(() => firstS ?? fail("This phone gives no gyroscope data."), SENSOR_TIMEOUT_S * 1000);
      listeners.signal.onabort = () => clearTimeout(timer);
      stopSignal.addEventListener("abort", () => (hasStarted ? resolve(rows) : fail("Stopped before the start.")), options);
      document.addEventListener("visibilitychange", () => fail("The screen went off, which stops the sensors. Leave the phone unlocked."), options);
      addEventListener("devicemotion", ({ timeStamp, accelerationIncludingGravity: a, rotationRate: r }) => {
        if (a?.x == null || r?.alpha == null) return;
        firstS ??= timeStamp / 1000;
        const timeS = timeStamp / 1000 - firstS - COUNTDOWN_S;
        if (timeS < 0) showPrompt(`Into the pocket, and sit still: ${Math.ceil(-timeS)}`);
        else if (!hasStarted) {
          hasStarted = true;
          showPrompt("Go");
          announce(audio, "Go");
        }
        const stepS = rows.length ? timeS - rows.at(-1)[0] : MIN_INTERVAL_S;
        if (timeS < -LEAD_IN_S || stepS < MIN_INTERVAL_S) return;
        const acc = [a.x, a.y, a.z];
        const gyro = [r.alpha, r.beta, r.gamma].map((degrees) => (degrees * Math.PI) / 180);
        rows.push([timeS, ...acc, ...gyro].map(round));
        if (hasStarted && (detector.isSeated(stepS, acc, gyro) || timeS > MAX_DURATION_S)) {
          announce(audio, "Finished");
          listeners.abort();
          resolve(rows);
        }
      }, options);
    });
  } finally {
    listeners.abort();
    wakeLock?.release();
    setTimeout(() => audio.close(), 1000);
  }
}
