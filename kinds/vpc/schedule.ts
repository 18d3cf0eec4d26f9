import type { Task } from "./tasks.ts";

/**
 * Splits the tasks into what builds, with whatever must go to make room for it, and the other
 * removals. Those run only when all building is done, so that traffic has moved before its old way
 * closes, and a failure leaves the old network standing.
 */
export function phases(tasks: Task[]): [building: Task[], clearing: Task[]] {
  const needed = new Set<string>();
  // A task comes after all that it waits for, so one pass from the end finds every ancestor.
  for (const task of tasks.toReversed()) {
    if (task.removes && !needed.has(task.key)) continue;
    for (const key of [task.key, ...task.after]) needed.add(key);
  }
  return [tasks.filter(({ key }) => needed.has(key)), tasks.filter(({ key }) => !needed.has(key))];
}

/** Whether any call can be made now, or all wait for work that EC2 has begun. */
export function canProceed(tasks: Task[]): boolean {
  const [building, clearing] = phases(tasks);
  return (building.length > 0 ? building : clearing).some(
    ({ action, after }) => action && after.length === 0,
  );
}
