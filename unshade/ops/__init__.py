"""Operations on arrays that several stages share."""
