export async function useProxyFromEnvironment(): Promise<boolean> {
  return false;
}
