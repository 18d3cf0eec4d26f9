/**
 * Holds virtual time still for one invocation, except while it sleeps or waits in `passing`.
 * Otherwise the moments that it spends loading a module would count as minutes, and the first run
 * of a process would differ from its replay.
 */
export function holdTime(clock) {
  let waits = 0;
  let letGo;
  const hold = () => void clock.during(new Promise((resolve) => (letGo = resolve)));
  const release = () => void (waits++ === 0 && letGo());
  function passing(work) {
    release();
    return work.finally(() => --waits === 0 && hold());
  }
  hold();
  return {
    passing,
    release,
    clock: { now: () => clock.now(), sleep: (...args) => passing(clock.sleep(...args)) },
  };
}
