/* Built twice, to give two libraries of the same layout. */
int answer(void)
{
#ifdef SECOND
	return 2;
#else
	return 1;
#endif
}
