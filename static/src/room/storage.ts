/** JSON values in Web Storage. If the browser blocks storage, every method is a no-op. */
export class JsonStorage<Value> {
  constructor(
    private readonly area: "localStorage" | "sessionStorage",
    private readonly prefix: string,
  ) {}

  get(key: string): Value | null {
    return (
      this.tryStorage((storage) => JSON.parse(storage.getItem(this.prefix + key) ?? "null")) ?? null
    );
  }

  getAll(): Value[] {
    const keys = this.tryStorage(Object.keys) ?? [];
    return keys
      .filter((key) => key.startsWith(this.prefix))
      .flatMap((key) => this.get(key.slice(this.prefix.length)) ?? []);
  }

  set(key: string, value: Value): void {
    this.tryStorage((storage) => storage.setItem(this.prefix + key, JSON.stringify(value)));
  }

  remove(key: string): void {
    this.tryStorage((storage) => storage.removeItem(this.prefix + key));
  }

  private tryStorage<Result>(action: (storage: Storage) => Result): Result | undefined {
    try {
      return action(window[this.area]);
    } catch {
      return undefined;
    }
  }
}
