import { placeKey, type Place } from "./settings.ts";
import { ServiceError, unsupported } from "./wire.ts";

export class FakeSsm {
  readonly #versions = new Map<string, { value: string; secure: boolean }[]>();

  /** Adds a version, and returns its number. */
  set(name: string, value: string, options: { secure?: boolean } & Partial<Place> = {}): number {
    const key = `${placeKey(options)}/${name}`;
    const versions = [
      ...(this.#versions.get(key) ?? []),
      { value, secure: options.secure ?? false },
    ];
    this.#versions.set(key, versions);
    return versions.length;
  }

  get(selector: string, place: Partial<Place> = {}): string | undefined {
    return this.find(selector, place)?.value;
  }

  delete(name: string, place: Partial<Place> = {}): void {
    this.#versions.delete(`${placeKey(place)}/${name}`);
  }

  /** Takes `name` or `name:version`. */
  find(selector: string, place: Partial<Place>) {
    const [name = "", wanted] = selector.split(":");
    const versions = this.#versions.get(`${placeKey(place)}/${name}`) ?? [];
    const version = wanted === undefined ? versions.length : Number(wanted);
    const found = versions[version - 1];
    return found && { ...found, name, version };
  }

  serve(
    action: string,
    { Name = "", WithDecryption }: { Name?: string; WithDecryption?: boolean },
    place: Place,
  ): object {
    if (action !== "GetParameter") throw unsupported(action);
    const found = this.find(Name, place);
    if (!found) {
      throw new ServiceError(
        this.find(Name.split(":")[0]!, place) ? "ParameterVersionNotFound" : "ParameterNotFound",
        "",
      );
    }
    return {
      Parameter: {
        Name: found.name,
        ARN: `arn:aws:ssm:${place.region}:${place.account}:parameter/${found.name.replace(/^\//, "")}`,
        Type: found.secure ? "SecureString" : "String",
        Value: found.secure && !WithDecryption ? `ciphertext-${found.version}` : found.value,
        Version: found.version,
        Selector: Name.slice(found.name.length) || undefined,
        DataType: "text",
      },
    };
  }
}
