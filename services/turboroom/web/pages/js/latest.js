// Keeps a result up to date with a control that moves faster than the server answers.

// A call that has taken this long is dropped for a newer one. A shorter one is left to finish, or a
// moving slider would never show anything.
const PATIENCE_MS = 400;

/**
 * `job(signal)` reads the newest state itself. One runs at a time, so replies cannot pass each other.
 * Returns the function that asks for another run.
 */
export function oneAtATime(job) {
  let running = null;
  let isWanted = false;
  return async function ask() {
    isWanted = true;
    if (running) {
      const { controller, since } = running;
      setTimeout(() => controller.abort(), since + PATIENCE_MS - performance.now());
      return;
    }
    while (isWanted) {
      isWanted = false;
      running = { controller: new AbortController(), since: performance.now() };
      try {
        await job(running.controller.signal);
      } finally {
        running = null;
      }
    }
  };
}
