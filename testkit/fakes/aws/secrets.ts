import { placeKey, type Place } from "./settings.ts";
import type { Timeline } from "./timeline.ts";
import { ServiceError, unsupported } from "./wire.ts";

const STAGES = ["AWSCURRENT", "AWSPREVIOUS"];

export class FakeSecrets {
  /** Newest first. */
  readonly #versions = new Map<string, { id: string; value: string }[]>();
  readonly #timeline: Timeline;

  constructor(timeline: Timeline) {
    this.#timeline = timeline;
  }

  /** Creates or rotates the secret, and returns the new version's id. */
  set(id: string, value: string, place: Partial<Place> = {}): string {
    const version = { id: this.#timeline.uuid(), value };
    this.#versions.set(keyOf(id, place), [
      version,
      ...(this.#versions.get(keyOf(id, place)) ?? []),
    ]);
    return version.id;
  }

  get(id: string, place: Partial<Place> = {}): string | undefined {
    return this.#versions.get(keyOf(id, place))?.[0]?.value;
  }

  delete(id: string, place: Partial<Place> = {}): void {
    this.#versions.delete(keyOf(id, place));
  }

  serve(
    action: string,
    input: { SecretId?: string; VersionId?: string; VersionStage?: string },
    place: Place,
  ): object {
    if (action !== "GetSecretValue") throw unsupported(action);
    const { SecretId = "", VersionId, VersionStage = "AWSCURRENT" } = input;
    const versions = this.#versions.get(keyOf(SecretId, place)) ?? [];
    const index = VersionId
      ? versions.findIndex(({ id }) => id === VersionId)
      : STAGES.indexOf(VersionStage);
    const version = versions[index];
    if (!version)
      throw new ServiceError(
        "ResourceNotFoundException",
        "Secrets Manager can't find the specified secret.",
      );
    return {
      ARN: `arn:aws:secretsmanager:${place.region}:${place.account}:secret:${nameOf(SecretId)}-AbCdEf`,
      Name: nameOf(SecretId),
      VersionId: version.id,
      VersionStages: STAGES.slice(index, index + 1),
      SecretString: version.value,
    };
  }
}

function nameOf(id: string): string {
  return /^arn:.*?:secret:(.*?)(-AbCdEf)?$/.exec(id)?.[1] ?? id;
}

function keyOf(id: string, place: Partial<Place>): string {
  return `${placeKey(place)}/${nameOf(id)}`;
}
