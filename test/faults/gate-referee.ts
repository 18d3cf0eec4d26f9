import { mountAlarms } from "../../testkit/fakes/aws/alarms.ts";

const MINUTE = 60_000;
/** Alarms that go unread for longer than this are not being watched. */
const LONGEST_GAP_MS = 6 * MINUTE;
const DEPLOYS = ["CreateStack", "UpdateStack", "ExecuteChangeSet"];
const SUCCESSES = ["CREATE_COMPLETE", "UPDATE_COMPLETE"];

/**
 * Checks that no version passes a gate that it did not earn. It goes by the fake cloud's
 * operations, events and replies, and by what people approved. It never reads the ledger.
 */
export class GateReferee {
  alarms;
  /** Whether any reply to the product has had a firing alarm. */
  hasShownAlarm = false;
  #arena;
  #environments;
  /** When each operation succeeded, by its token. */
  #succeededAt = new Map();
  /** Each state of an alarm that the product was told: `{ name, isFiring, at }`. */
  #readings = [];
  /** `{ environment, version, at }`. Each is good for one change. */
  #approvals = [];

  /** `environments` are in the order of promotion, and each has the stack `app-NAME`. */
  constructor(arena, environments) {
    this.#arena = arena;
    this.#environments = environments;
    const { aws } = arena.site;
    this.alarms = mountAlarms(aws);
    for (const { alarms = [] } of Object.values(environments))
      for (const name of alarms) this.alarms.set(name, "OK");
    const forward = aws.onEvent;
    aws.onEvent = (event) => {
      const { "status-details": details, "client-request-token": token } = event.detail;
      if (SUCCESSES.includes(details.status)) this.#succeededAt.set(token, arena.clock.now());
      forward(event);
    };
  }

  /** Notes the alarms' replies as they reach the product. Call it whenever `around` is replaced. */
  listen() {
    const { around, clock, referee } = this.#arena;
    this.#arena.around = async (call, perform, invocation) => {
      const reply = await around(call, perform, invocation);
      if (call.action !== "DescribeAlarms") return reply;
      for (const { AlarmName: name, StateValue } of reply.MetricAlarms) {
        const reading = { name, isFiring: StateValue === "ALARM", at: clock.now() };
        this.hasShownAlarm ||= reading.isFiring;
        if (!reading.isFiring) this.#readings.push(reading);
        // A handler that dies, or cannot write, takes what it saw with it.
        else
          invocation.done.then(
            () => (this.#readings.push(reading), referee.count("alarm seen")),
            () => undefined,
          );
      }
      return reply;
    };
  }

  noteApproval(environment, version) {
    this.#approvals.push({ environment, version, at: this.#arena.clock.now() });
  }

  /** Judges every change that the product has made to an environment. */
  judge() {
    const { referee } = this.#arena;
    const names = Object.keys(this.#environments);
    for (const [position, name] of names.entries()) {
      for (const change of this.#changesTo(name)) {
        const flag = (promise, lack) =>
          referee.flag(promise, `${name} got version ${change.version}, ${lack}`, change.at);
        referee.count(`change to ${name}`);
        for (const earlier of names.slice(0, position)) {
          const stays = this.#staysOf(change, earlier);
          if (stays.length === 0) flag("promoted untried", `which ${earlier} never had`);
          else if (!stays.some((stay) => this.#wasBaked(stay, earlier)))
            flag("promoted unbaked", `which had not been watched to the end in ${earlier}`);
        }
        if (this.#environments[name].approval && !this.#spendApproval(name, change))
          flag("promoted unapproved", "which nobody had approved");
      }
    }
  }

  #changesTo(environment) {
    return this.#arena.site.cfn.operations
      .filter(({ stackName }) => stackName === `app-${environment}`)
      .filter(({ action, outsider }) => !outsider && DEPLOYS.includes(action))
      .map(({ parameters, at, token }) => ({
        version: parameters.Version,
        at,
        succeededAt: this.#succeededAt.get(token),
      }));
  }

  /**
   * The times before `at` in which an environment had the version: from its successful deployment
   * until that of another. Nothing can keep an outsider from editing it meanwhile.
   */
  #staysOf({ version, at }, environment) {
    const deployed = this.#changesTo(environment).filter(({ succeededAt }) => succeededAt <= at);
    return deployed
      .filter((change) => change.version === version)
      .map(({ succeededAt: from }) => ({
        from,
        until: deployed.find((next) => next.at >= from && next.version !== version)?.at ?? at,
      }));
  }

  /** Whether some quiet reading ends a whole bake time that was watched, and quiet throughout. */
  #wasBaked({ from, until }, environment) {
    const { bakeMinutes, alarms } = this.#environments[environment];
    if (!bakeMinutes) return true;
    const readings = this.#readings
      .filter(({ name, at }) => alarms.includes(name) && at >= from && at <= until)
      .toSorted((a, b) => a.at - b.at);
    return readings.some(({ at: end }) => {
      const start = end - bakeMinutes * MINUTE;
      const within = readings.filter(({ at }) => at >= start && at <= end);
      const isWatched = within.every(
        ({ at }, index) => at - (within[index - 1]?.at ?? start) <= LONGEST_GAP_MS,
      );
      return start >= from && isWatched && !within.some(({ isFiring }) => isFiring);
    });
  }

  #spendApproval(environment, { version, at }) {
    const index = this.#approvals.findIndex(
      (given) => given.environment === environment && given.version === version && given.at <= at,
    );
    if (index >= 0) this.#approvals.splice(index, 1);
    return index >= 0;
  }
}
